// Package terminal keeps users' text from steering a terminal.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
)

// Text spells out whatever a terminal would act on: escapes, line breaks and changes of direction.
func Text(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
