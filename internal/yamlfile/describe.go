package yamlfile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// A schema is the part of JSON Schema that we emit. It describes a file in its
// clean form; the decoder also takes quoted numbers.
type schema struct {
	Schema      string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    map[string]*schema `json:"patternProperties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Others      *bool              `json:"additionalProperties,omitempty"`
}

// Schema returns the JSON Schema of files that decode into T.
func Schema[T any](title string) ([]byte, error) {
	s := schemaOf(field{typ: reflect.TypeFor[T](), required: true})
	s.Schema, s.Title, s.Patterns = "http://json-schema.org/draft-07/schema#", title, map[string]*schema{"^x-": {}}
	out, err := json.MarshalIndent(s, "", "  ")
	return append(out, '\n'), err
}

func schemaOf(f field) *schema {
	s, t := &schema{Description: f.doc, Enum: f.enum}, direct(f.typ)
	if f.preset != "" {
		s.Description += " Default: " + f.preset + "."
	}
	switch kindOf(t) {
	case kindText:
		s.Type = []string{"string", "number"}
	case kindInteger:
		s.Type, s.Minimum = []string{"integer"}, new(0)
	case kindNumber:
		s.Type, s.Minimum = []string{"number"}, new(0)
	case kindDuration:
		s.Type, s.Minimum = []string{"number", "string"}, new(0)
	case kindBool:
		s.Type = []string{"boolean"}
	case kindList:
		s.Type, s.Enum, s.Items = []string{"array"}, nil, schemaOf(field{typ: t.Elem(), enum: f.enum, required: true})
	case kindNamed:
		s.Type, s.Patterns = []string{"object"}, map[string]*schema{".*": schemaOf(field{typ: t.Elem(), required: true})}
	case kindSection:
		s.Type, s.Properties, s.Others = []string{"object"}, map[string]*schema{}, new(false)
		for _, sub := range fieldsOf(t) {
			s.Properties[sub.name] = schemaOf(sub)
			if sub.required {
				s.Required = append(s.Required, sub.name)
			}
		}
	}
	if !f.required {
		s.Type = append(s.Type, "null")
	}
	return s
}

func direct(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Reference returns Markdown tables of every key of T, one table for each kind of section.
func Reference[T any]() string {
	type section struct {
		title string
		typ   reflect.Type
	}
	var out strings.Builder
	queue := []section{{"Top level", reflect.TypeFor[T]()}}
	titles, taken := map[reflect.Type]string{}, map[string]bool{}
	for i := 0; i < len(queue); i++ {
		fmt.Fprintf(&out, "\n### %s\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n", queue[i].title)
		for _, f := range fieldsOf(queue[i].typ) {
			label, inner := string(kindOf(f.typ)), direct(f.typ)
			if k := kindOf(inner); k == kindList || k == kindNamed {
				inner = direct(inner.Elem())
			}
			if kindOf(inner) == kindSection {
				if titles[inner] == "" {
					titles[inner] = f.name
					if taken[f.name] {
						titles[inner] += " in " + queue[i].title
					}
					taken[f.name] = true
					queue = append(queue, section{titles[inner], inner})
				}
				label = fmt.Sprintf("[%s](#%s)", label, strings.ToLower(strings.ReplaceAll(titles[inner], " ", "-")))
			}
			if len(f.enum) > 0 {
				label = "`" + strings.Join(f.enum, "`, `") + "`"
			}
			preset := f.preset
			if f.required {
				preset = "required"
			}
			fmt.Fprintf(&out, "| `%s` | %s | %s | %s |\n", f.name, label, preset, f.doc)
		}
	}
	return out.String()
}
