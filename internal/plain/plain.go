// Package plain keeps users' text from acting on the program that shows it.
package plain

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text returns s, or s quoted if it holds anything that a terminal would obey or hide.
func Text(s string) string {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(s)
	}
	return s
}

// Cell returns [Text] of s, after an apostrophe if a spreadsheet would take it for a formula.
func Cell(s string) string {
	if s = Text(s); strings.IndexAny(strings.TrimSpace(s), "=+-@") == 0 {
		return "'" + s
	}
	return s
}
