package yamlfile

import (
	"encoding"
	"reflect"
	"strings"
	"sync"
	"time"
)

// A field is one key of a section, as its struct tags describe it.
type field struct {
	name, doc, preset string
	required          bool
	enum              []string
	index             []int
	typ               reflect.Type
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if name == "" || name == "-" {
			continue
		}
		fields = append(fields, field{
			name: name, doc: f.Tag.Get("doc"), preset: f.Tag.Get("default"), required: f.Tag.Get("required") == "true",
			enum:  strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' }),
			index: f.Index, typ: f.Type,
		})
	}
	fieldCache.Store(t, fields)
	return fields
}

// A kind is a type as the user sees it.
type kind string

const (
	kindText     kind = "text"
	kindInteger  kind = "whole number"
	kindNumber   kind = "number"
	kindBool     kind = "true or false"
	kindDuration kind = "duration"
	kindList     kind = "list"
	kindNamed    kind = "named entries"
	kindSection  kind = "section"
)

func kindOf(t reflect.Type) kind {
	switch {
	case t.Kind() == reflect.Pointer:
		return kindOf(t.Elem())
	case t == reflect.TypeFor[time.Duration]():
		return kindDuration
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return kindText
	}
	switch t.Kind() {
	case reflect.Int, reflect.Int32, reflect.Int64:
		return kindInteger
	case reflect.Float64:
		return kindNumber
	case reflect.Bool:
		return kindBool
	case reflect.Slice:
		return kindList
	case reflect.Map:
		return kindNamed
	case reflect.Struct:
		return kindSection
	}
	panic("yamlfile: cannot decode " + t.String())
}
