package yamlfile

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxNodes      = 10_000_000
	maxMergeDepth = 32
)

// At is a place in a File: a key that may or may not be there.
type At struct {
	file *File
	node *yaml.Node // nil if absent
	line int        // of the nearest key that is there
	path string
}

// Root is the top of the file.
func (f *File) Root() At { return At{file: f, node: f.root, line: max(f.root.Line, 1)} }

// Key is the place of a key in this section.
func (at At) Key(name string) At {
	for key, value := range at.pairs() {
		if key.Value == name {
			return at.child(name, key.Line, value)
		}
	}
	return at.child(name, at.line, nil)
}

// Index is the place of an item in this list.
func (at At) Index(i int) At {
	item := At{file: at.file, line: at.line, path: at.path + "[" + strconv.Itoa(i) + "]"}
	if at.node != nil && at.node.Kind == yaml.SequenceNode && i < len(at.node.Content) {
		item.node, item.line = resolve(at.node.Content[i]), at.node.Content[i].Line
	}
	return item
}

// Set reports whether the file gives a value here, even a wrong one.
func (at At) Set() bool { return !blank(at.node) || at.file.flawed[at.path] }

// Line is the line of this key, or of the section that lacks it.
func (at At) Line() int { return at.line }

// Flawed reports whether this value, or the section that it is in, could not be read.
func (at At) Flawed() bool {
	for path := at.path; len(at.file.flawed) > 0; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
		if at.file.flawed[path] {
			return true
		}
		if path == "" {
			break
		}
	}
	return false
}

// Errorf records a mistake, which should name its remedy. It says nothing of a
// flawed value, whose one mistake would otherwise be told several ways.
func (at At) Errorf(format string, args ...any) {
	if !at.Flawed() {
		at.record((*[]Finding)(&at.file.mistakes), fmt.Sprintf(format, args...))
	}
}

// Notef records something that is allowed but may surprise.
func (at At) Notef(format string, args ...any) {
	at.record(&at.file.notes, fmt.Sprintf(format, args...))
}

func (at At) record(list *[]Finding, text string) {
	once := Finding{Line: at.line, Key: at.path[strings.LastIndex(at.path, ".")+1:], Text: text}
	if !at.file.said[once] {
		at.file.said[once] = true
		*list = append(*list, Finding{at.file.name, at.line, at.path, text})
	}
}

func (at At) flaw(format string, args ...any) {
	at.Errorf(format, args...)
	at.file.flawed[at.path] = true
}

func (at At) child(name string, line int, node *yaml.Node) At {
	dot := "."
	if at.path == "" || name == "" {
		dot = ""
	}
	return At{at.file, node, line, at.path + dot + name}
}

// pairs yields a section's own keys, then those that "<<" merges in, so the first of a name wins.
func (at At) pairs() iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) { at.file.walk(at.node, 0, yield) }
}

func (f *File) walk(node *yaml.Node, depth int, yield func(key, value *yaml.Node) bool) bool {
	if node == nil || node.Kind != yaml.MappingNode {
		return true
	}
	if depth > maxMergeDepth {
		f.budget = -1
	}
	if f.budget -= 1 + min(depth, 1)*len(node.Content); f.budget < 0 {
		return false
	}
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		switch key, value := node.Content[i], resolve(node.Content[i+1]); {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge" && value.Kind == yaml.MappingNode:
			merged = append(merged, value)
		case !yield(key, value):
			return false
		}
	}
	for _, section := range merged {
		if !f.walk(resolve(section), depth+1, yield) {
			return false
		}
	}
	return true
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// blank reports a key that is absent or says nothing.
func blank(node *yaml.Node) bool {
	if node == nil || node.Kind != yaml.ScalarNode {
		return node == nil || len(node.Content) == 0
	}
	return node.Tag == "!!null" || node.Tag == "!!str" && node.Value == ""
}
