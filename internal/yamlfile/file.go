// Package yamlfile decodes a YAML file into typed values and reports every
// mistake in it at once, each with its line, key and remedy.
//
// A field's tags drive decoding, the JSON Schema and the reference page alike:
//
//	yaml:"name"      the key; an embedded struct's keys are inlined
//	doc:"..."        what it means
//	default:"..."    the value when the key is absent or empty
//	required:"true"  the key must have a value
//	enum:"a,b"       the values allowed
//
// Numbers may not be negative. A time.Duration is seconds, or text such as 2m.
package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 32 << 20

// Read returns the content of the file at path.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxBytes+1)) // Decode refuses the extra byte
}

// A Finding is a mistake, or a note, about one place in a file.
type Finding struct {
	File string
	Line int
	Key  string
	Text string
}

func (f Finding) String() string {
	place := f.File
	if f.Line > 0 {
		place += fmt.Sprint(": line ", f.Line)
	}
	if f.Key != "" {
		place += ": " + f.Key
	}
	return place + ": " + f.Text
}

// Mistakes is the error for a file that cannot be used.
type Mistakes []Finding

func (m Mistakes) Error() string {
	var text strings.Builder
	if len(m) > 1 {
		fmt.Fprintf(&text, "%d mistakes", len(m))
	}
	for _, f := range m {
		if len(m) > 1 {
			text.WriteString("\n  ")
		}
		text.WriteString(f.String())
	}
	return text.String()
}

// A File is a decoded file, and what has been found in it so far.
type File struct {
	name     string
	root     *yaml.Node
	mistakes Mistakes
	notes    []Finding
	flawed   map[string]bool  // keys whose values could not be read
	said     map[Finding]bool // by line, so that a mistake in an anchor is told once
	budget   int              // nodes left to visit, which stops runaway aliases
}

// Decode fills into as far as it can. The caller adds its own findings through Root, then calls Err.
func Decode[T any](name string, data []byte, into *T) *File {
	f := &File{name: name, root: &yaml.Node{}, flawed: map[string]bool{}, said: map[Finding]bool{}, budget: maxNodes}
	if line, problem := f.parse(data); problem != "" {
		f.mistakes, f.flawed[""] = Mistakes{{File: name, Line: line, Text: problem}}, true
		return f
	}
	f.Root().decode(reflect.ValueOf(into).Elem(), field{})
	if f.budget < 0 {
		f.mistakes = Mistakes{{File: name, Text: fmt.Sprintf("its aliases expand to more than %d values, or refer to themselves", maxNodes)}}
		f.flawed[""] = true
	}
	return f
}

func (f *File) parse(data []byte) (line int, problem string) {
	if len(data) > MaxBytes {
		return 0, fmt.Sprintf("larger than the limit of %d MiB", MaxBytes>>20)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return 0, ""
		case err != nil:
			return syntaxProblem(err, data)
		case blank(document.Content[0]):
		case f.root.Kind != 0:
			return document.Line, "a second YAML document starts here; remove the --- and merge the two"
		default:
			f.root = document.Content[0]
		}
	}
}

const (
	noBreakSpace  = "\u00a0"
	noBreakRemedy = "holds a no-break space, as text from a web page may; retype its spaces"
)

func syntaxProblem(err error, data []byte) (line int, problem string) {
	problem = strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(problem, "line %d:", &line); err == nil {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	lines := bytes.Split(data, []byte("\n"))
	switch {
	case strings.HasPrefix(problem, "unknown anchor"):
		// The library's message quotes the name, which may be a password that starts with *.
		alias := []byte("*" + strings.TrimSuffix(strings.TrimPrefix(problem, "unknown anchor '"), "' referenced"))
		line = 1 + slices.IndexFunc(lines, func(l []byte) bool { return bytes.Contains(l, alias) })
		return line, "a value starts with * but names no anchor; define the anchor above, or put the value in quotes"
	case strings.Contains(problem, "UTF-"), strings.Contains(problem, "control characters"):
		return line, problem + "; save the file as UTF-8 text"
	}
	// The library names a line near the cause, which is often one that cannot be seen.
	for i := max(line-2, 0); i < min(line+1, len(lines)); i++ {
		switch text := bytes.TrimLeft(lines[i], " "); {
		case bytes.HasPrefix(text, []byte("\t")):
			return i + 1, "indented with a tab; YAML needs spaces"
		case bytes.HasPrefix(text, []byte("```")):
			return i + 1, "is a Markdown fence; remove the lines of backticks"
		case bytes.Contains(text, []byte(noBreakSpace)):
			return i + 1, noBreakRemedy
		}
	}
	return line, problem + "; check the indentation here, and quote values that hold : # @ or brackets"
}

// Err returns the mistakes in the order of their lines, or nil.
func (f *File) Err() error {
	if len(f.mistakes) == 0 {
		return nil
	}
	slices.SortStableFunc(f.mistakes, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
	return f.mistakes
}

// Notes are findings that do not stop the file from being used.
func (f *File) Notes() []Finding { return f.notes }
