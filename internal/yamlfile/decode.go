package yamlfile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

func (at At) decode(into reflect.Value, f field) {
	if at.file.budget--; at.file.budget < 0 {
		return
	}
	if into.Kind() == reflect.Pointer {
		if !hollow(at.node) || f.preset != "" {
			into.Set(reflect.New(into.Type().Elem()))
			at.decode(into.Elem(), f)
		} else if f.required {
			at.missing(f)
		}
		return
	}
	k, absent := kindOf(into.Type()), blank(at.node)
	if absent && f.required {
		at.missing(f)
	}
	switch {
	case k == kindSection && (absent || at.node.Kind == yaml.MappingNode):
		at.decodeSection(into)
	case absent && f.preset != "":
		at.decodeScalar(into, f, f.preset)
	case absent:
	case k == kindList && at.node.Kind == yaml.SequenceNode:
		at.decodeList(into, f)
	case k == kindNamed && at.node.Kind == yaml.MappingNode:
		at.decodeNamed(into)
	case k == kindList:
		at.flaw(`must be a list; start each item with "- "`)
	case k == kindSection || k == kindNamed:
		at.flaw(`must be a section of "key: value" lines, indented below it`)
	case at.node.Kind != yaml.ScalarNode:
		at.flaw("must be one value (%s); quote it if it holds brackets or a colon", k)
	case !strings.HasPrefix(at.node.Tag, "!!"):
		at.flaw("starts with !, which YAML reads as a tag; put the value in quotes")
	case at.node.Style == 0 && strings.IndexAny(at.node.Value, "“”„‘’") == 0:
		at.flaw(`starts with a typographic quote; use plain " quotes`)
	default:
		at.decodeScalar(into, f, at.node.Value)
	}
}

func (at At) missing(f field) {
	remedy := "add it"
	if f.doc != "" {
		remedy += " (" + strings.TrimSuffix(f.doc, ".") + ")"
	}
	at.flaw("is missing; %s", remedy)
}

// hollow also covers a template's section whose keys were all left without values.
func hollow(node *yaml.Node) bool {
	if blank(node) || node.Kind != yaml.MappingNode {
		return blank(node)
	}
	for i := 1; i < len(node.Content); i += 2 {
		if !blank(node.Content[i]) {
			return false
		}
	}
	return true
}

func (at At) decodeList(into reflect.Value, f field) {
	if at.file.budget -= len(at.node.Content); at.file.budget < 0 {
		return
	}
	// A trailing "-" with nothing after it is not an item.
	items := len(at.node.Content)
	for items > 0 && blank(at.node.Content[items-1]) && at.node.Content[items-1].Kind == yaml.ScalarNode {
		items--
	}
	if items > MaxItems {
		at.flaw("has %d items, more than the limit of %d; split them between files", items, MaxItems)
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), items, items))
	for i := range items {
		if item := at.Index(i); blank(item.node) {
			item.flaw("is empty; fill it in or remove it")
		} else {
			item.decode(into.Index(i), field{enum: f.enum})
		}
	}
}

// MaxItems is the length of the longest list, and MaxEntries of the longest section.
const (
	MaxItems   = 50_000
	MaxEntries = 1_000
)

func (at At) decodeNamed(into reflect.Value) {
	into.Set(reflect.MakeMap(into.Type()))
	if !at.checkKeys() {
		return
	}
	for key, value := range at.pairs() {
		name := reflect.ValueOf(key.Value).Convert(into.Type().Key())
		if !into.MapIndex(name).IsValid() {
			entry := reflect.New(into.Type().Elem()).Elem()
			at.child(key.Value, key.Line, value).decode(entry, field{})
			into.SetMapIndex(name, entry)
		}
	}
}

func (at At) decodeSection(into reflect.Value) {
	if !at.checkKeys() {
		return
	}
	fields := fieldsOf(into.Type())
	previous := ""
	for key, value := range at.pairs() {
		if !slices.ContainsFunc(fields, func(f field) bool { return f.name == key.Value }) {
			at.unknown(key, value, previous, fields)
		}
		previous = key.Value
	}
	for _, f := range fields {
		at.Key(f.name).decode(into.FieldByIndex(f.index), f)
	}
}

// checkKeys reports keys given twice, and whether the section is small enough to go on.
func (at At) checkKeys() bool {
	if at.node == nil {
		return true
	}
	if at.file.budget -= len(at.node.Content); len(at.node.Content) > 2*MaxEntries {
		at.flaw("has more than the limit of %d keys", MaxEntries)
		return false
	}
	first := map[string]int{}
	for i := 0; i < len(at.node.Content); i += 2 {
		key := at.node.Content[i]
		if line, twice := first[key.Value]; twice && key.Tag != "!!merge" {
			at.child(key.Value, key.Line, nil).Errorf(`is given twice, first on line %d; remove one, or start a new item with "- "`, line)
		}
		first[key.Value] = key.Line
	}
	return true
}

func (at At) unknown(key, value *yaml.Node, previous string, fields []field) {
	// Inside braces, a slip turns a value into a key. The value may be a secret, so it is not shown.
	if at.node.Style == yaml.FlowStyle && blank(value) {
		if name, _, found := strings.Cut(key.Value, ":"); found {
			at.child(name, key.Line, nil).flaw("needs a space after its colon")
			return
		} else if previous != "" && closest(name, fields) == "" {
			at.child(previous, key.Line, nil).flaw("is followed by text that is no key; put a value that holds a comma in quotes")
			return
		}
	}
	here, meant := at.child(key.Value, key.Line, value), closest(key.Value, fields)
	switch {
	case strings.Contains(key.Value, noBreakSpace):
		at.child("", key.Line, nil).Errorf(noBreakRemedy) // it may have joined a secret to its key
	case strings.Contains(key.Value, "="):
		name, _, _ := strings.Cut(key.Value, "=") // the rest may be a secret
		at.child(name, key.Line, nil).Errorf(`is followed by "="; write "key: value"`)
	case meant != "":
		here.Errorf("unknown key; did you mean %s?", meant)
		if intended := at.Key(meant); blank(intended.node) {
			at.file.flawed[intended.path] = true
		}
	case at.path == "" && (strings.HasPrefix(key.Value, "x-") || definesAnchor(value, 2)):
		// A place to keep anchors.
	default:
		names := make([]string, len(fields))
		for i, f := range fields {
			names[i] = f.name
		}
		here.Errorf("unknown key; check its indentation, or use one of: %s", strings.Join(names, ", "))
	}
}

func definesAnchor(node *yaml.Node, depth int) bool {
	return node.Anchor != "" || depth > 0 && slices.ContainsFunc(node.Content, func(n *yaml.Node) bool { return definesAnchor(n, depth-1) })
}

func closest(key string, fields []field) string {
	key = strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(strings.TrimSpace(key)))
	best, least := "", max(2, len(key)/4)+1
	for _, f := range fields {
		if len(key) > 2*len(f.name)+2 {
			continue
		}
		name := strings.ToLower(f.name)
		distance := levenshtein.ComputeDistance(key, name)
		if len(key) > 2 && strings.HasPrefix(name, key) {
			distance = min(distance, 2)
		}
		if distance < least && distance < len(name) {
			best, least = f.name, distance
		}
	}
	return best
}
