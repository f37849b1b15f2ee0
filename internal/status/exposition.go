package status

import (
	"bufio"
	"strconv"
	"strings"
	"unicode/utf8"
)

// An exposition streams Prometheus's text format. The client library builds every sample as
// a message before it writes one, which takes tens of megabytes for thousands of services.
type exposition struct {
	out  *bufio.Writer // keeps its first error, which Flush returns
	name string
}

// family starts a metric. By Prometheus's convention a counter's name ends in _total.
func (e *exposition) family(name, help string) {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	e.name = name
	_, _ = e.out.WriteString("# HELP " + name + " " + help + "\n# TYPE " + name + " " + kind + "\n")
}

// sample adds to the family. labels are names and values in turn.
func (e *exposition) sample(value float64, labels ...string) {
	line := append(e.out.AvailableBuffer(), e.name...)
	separator := byte('{')
	for i := 0; i < len(labels); i += 2 {
		line = append(append(append(line, separator), labels[i]...), '=', '"')
		line, separator = append(appendEscaped(line, labels[i+1]), '"'), ','
	}
	if len(labels) > 0 {
		line = append(line, '}')
	}
	line = strconv.AppendFloat(append(line, ' '), value, 'g', -1, 64)
	_, _ = e.out.Write(append(line, '\n'))
}

// appendEscaped also replaces bytes that are not UTF-8, for one of which Prometheus drops the whole scrape.
func appendEscaped(line []byte, value string) []byte {
	for _, r := range value {
		switch r {
		case '\\', '"':
			line = append(line, '\\', byte(r))
		case '\n':
			line = append(line, '\\', 'n')
		default:
			line = utf8.AppendRune(line, r)
		}
	}
	return line
}
