package session

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"
)

// A value is one entry of a session: JSON that any language can read, and the Go type to give
// it back as. Without that an int would return as a float64, and fail its type assertion unseen.
type value struct {
	json   string
	goType string // JSON: a name, or for []any and map[string]any a list or an object of these
}

// A values map is never changed once it is shared.
type values map[string]value

// A codec knows types by their names in Go source.
type codec map[string]reflect.Type

func newCodec(examples []any) (codec, error) {
	c := codec{}
	builtIn := []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		float32(0), 0.0, time.Time{}, time.Duration(0),
	}
	for _, example := range append(builtIn, examples...) {
		t := reflect.TypeOf(example)
		if t == nil {
			return nil, errors.New("session: Types holds nil")
		}
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if other := c[t.String()]; other != nil && other != t {
			return nil, fmt.Errorf("session: Types holds two types named %s", t)
		}
		c[t.String()] = t
	}
	return c, nil
}

// named returns a known type, or a slice, pointer or string-keyed map of one; otherwise nil.
func (c codec) named(name string, depth int) reflect.Type {
	if t := c[name]; t != nil || depth > 8 {
		return t
	}
	for prefix, wrap := range map[string]func(reflect.Type) reflect.Type{
		"[]":          reflect.SliceOf,
		"*":           reflect.PointerTo,
		"map[string]": func(t reflect.Type) reflect.Type { return reflect.MapOf(c["string"], t) },
	} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			if t := c.named(rest, depth+1); t != nil {
				return wrap(t)
			}
		}
	}
	return nil
}

func (c codec) encode(from map[any]any) (values, error) {
	encoded := make(values, len(from))
	for key, v := range from {
		name, ok := key.(string)
		if !ok || !utf8.ValidString(name) {
			return nil, fmt.Errorf("session: a key of type %T is not a UTF-8 string", key)
		}
		var err error
		if encoded[name], err = c.encodeValue(v); err != nil {
			return nil, fmt.Errorf("session: value %q: %w", name, err)
		}
	}
	return encoded, nil
}

func (c codec) encodeValue(v any) (value, error) {
	data, err := json.Marshal(v) // first, since it detects cycles
	if err != nil {
		return value{}, err
	}
	// The encoder writes this escape only in place of a byte that it cannot keep.
	if strings.Contains(strings.ReplaceAll(string(data), `\\`, ""), `\ufffd`) {
		return value{}, errors.New("it holds a string that is not UTF-8; store that as []byte")
	}
	goType, err := c.describe(v)
	if err != nil || goType == nil {
		return value{json: string(data)}, err
	}
	described, err := json.Marshal(goType)
	return value{string(data), string(described)}, err
}

// describe returns nil for a value that JSON alone brings back.
func (c codec) describe(v any) (_ any, err error) {
	switch v := v.(type) {
	case nil, bool, float64, string:
		return nil, nil
	case []any:
		list := make([]any, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			list[i], err = c.describe(v[i])
		}
		return list, err
	case map[string]any:
		object := map[string]any{}
		for key := range v {
			if object[key], err = c.describe(v[key]); err != nil {
				break
			}
		}
		return object, err
	}
	t := reflect.TypeOf(v)
	if c.named(t.String(), 0) != t {
		return nil, fmt.Errorf("add its type %s to Config.Types", t)
	}
	return t.String(), nil
}

// decode fills into with the Go values.
func (c codec) decode(stored values, into map[any]any) error {
	for key, v := range stored {
		var goType any
		if v.goType != "" {
			_ = json.Unmarshal([]byte(v.goType), &goType) // it was cut from valid JSON
		}
		var err error
		if into[key], err = c.restore([]byte(v.json), goType); err != nil {
			return fmt.Errorf("%w: value %q: %w", ErrUnreadable, key, err)
		}
	}
	return nil
}

var errMismatch = errors.New("it does not fit its stored type")

func (c codec) restore(data json.RawMessage, goType any) (_ any, err error) {
	null := bytes.Equal(data, []byte("null"))
	t := reflect.TypeFor[any]()
	switch goType := goType.(type) {
	case string:
		if t = c.named(goType, 0); t == nil {
			return nil, fmt.Errorf("add its type %s to Config.Types", goType)
		}
	case []any:
		var elements []json.RawMessage
		if json.Unmarshal(data, &elements) != nil || len(elements) != len(goType) {
			return nil, errMismatch
		} else if null {
			return []any(nil), nil
		}
		for i := 0; i < len(goType) && err == nil; i++ {
			goType[i], err = c.restore(elements[i], goType[i])
		}
		return goType, err
	case map[string]any:
		var members map[string]json.RawMessage
		if json.Unmarshal(data, &members) != nil {
			return nil, errMismatch
		} else if null {
			return map[string]any(nil), nil
		}
		object := make(map[string]any, len(members))
		for key := range members {
			if object[key], err = c.restore(members[key], goType[key]); err != nil {
				break
			}
		}
		return object, err
	}
	target := reflect.New(t)
	if json.Unmarshal(data, target.Interface()) != nil {
		return nil, errMismatch // the decoder's own message may quote the value
	}
	return target.Elem().Interface(), nil
}
