package table

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
)

// A dialect is the way that one file writes its cells.
type dialect struct {
	delimiter, decimal byte
	missing            []string
	// verbatim keeps the rules of a [Design] of version 0.
	verbatim bool
}

func isPadding(b byte) bool { return b == ' ' || b == '\t' || b == '\r' }

// cut returns the cell that starts at text[at], without quotes or padding, and
// the position of the delimiter or line feed that ends it. text ends in a line feed.
func (d *dialect) cut(text []byte, at int) (cell []byte, end int) {
	for isPadding(text[at]) && (text[at] != d.delimiter || d.delimiter == ' ') {
		at++
	}
	end = at
	if text[at] == '"' {
		end = max(at, closingQuote(text, at))
	}
	closed := end
	for text[end] != d.delimiter && text[end] != '\n' {
		end++
	}
	cell = bytes.TrimSpace(text[at:end])
	if closed > at && len(cell) == closed+1-at {
		cell = bytes.TrimSpace(cell[1 : len(cell)-1])
		if bytes.IndexByte(cell, '"') >= 0 {
			cell = bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
		}
	}
	return cell, end
}

// split appends the cells of the row that starts at text[at], and returns where
// the next row starts. It keeps at most one cell more than maxRowCells.
func (d *dialect) split(cells [][]byte, text []byte, at int) ([][]byte, int) {
	for {
		cell, end := d.cut(text, at)
		if len(cells) <= maxRowCells {
			cells = append(cells, cell)
		}
		if at = end + 1; text[end] == '\n' {
			return cells, at
		}
	}
}

func filled(cells [][]byte) (n int) {
	for _, cell := range cells {
		n += min(1, len(cell))
	}
	return n
}

// hasBareCell reports whether the row that starts at text[at] has a filled cell without quotes.
func (d *dialect) hasBareCell(text []byte, at int) bool {
	for {
		cell, end := d.cut(text, at)
		if len(cell) > 0 && !startsQuoted(text[at:end]) {
			return true
		}
		if at = end + 1; text[end] == '\n' {
			return false
		}
	}
}

// exactDigits is how many decimal digits a float64 always holds exactly.
const exactDigits = 15

var powersOfTen = [exactDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// shortDecimal reads a number like -12.345 at text[at], and returns where it
// ends. Its digits and its power of ten are both exact, so one division rounds
// it correctly. text ends in a line feed.
func shortDecimal(text []byte, at int, decimal byte) (v float64, end int, ok bool) {
	// Signs are random, so they must not cost a branch.
	var minus uint64
	if text[at] == '-' {
		minus = 1
	}
	at += int(minus)
	var whole int64
	for end = at; text[end]-'0' <= 9; end++ {
		whole = 10*whole + int64(text[end]-'0')
	}
	digits, places := end-at, 0
	if text[end] == decimal {
		at = end + 1
		for end = at; text[end]-'0' <= 9; end++ {
			whole = 10*whole + int64(text[end]-'0')
		}
		places = end - at
	}
	if uint(digits+places-1) >= exactDigits {
		return 0, end, false
	}
	return math.Float64frombits(math.Float64bits(float64(whole)/powersOfTen[places&exactDigits]) | minus<<63), end, true
}

// parseNumber reads any decimal number. Infinities pass, for the fit to refuse.
func parseNumber(cell []byte, decimal byte) (float64, bool) {
	if len(cell) > 0 && cell[0] >= 0x80 {
		cell = bytes.Replace(cell, []byte("\u2212"), []byte("-"), 1)
	}
	if decimal == ',' {
		if bytes.IndexByte(cell, '.') >= 0 {
			return 0, false
		}
		cell = bytes.Replace(cell, []byte(","), []byte("."), 1)
	}
	v, err := strconv.ParseFloat(string(cell), 64)
	// strconv also takes Go's own 0x1p3 and 1_000.
	goSyntax := slices.ContainsFunc(cell, func(b byte) bool { return b|0x20 == 'x' || b == '_' })
	return v, (err == nil || errors.Is(err, strconv.ErrRange)) && !math.IsNaN(v) && !goSyntax
}

var (
	// formatted matches what a spreadsheet shows for a number: 1,234.5, $12, (3.5), 7% or 12-.
	formatted = regexp.MustCompile(`^[-+\x{2212}(\p{Sc} ]*[.,]?\p{Nd}[\p{Nd}.,'\p{Zs}]*([eE][-+]?\d+)?[-)%\p{Sc}\p{Zs}]*$`)
	dotDate   = regexp.MustCompile(`^\d+\.\d\d?\.\d+$`)
	withUnit  = regexp.MustCompile(`^-?\d[\d.,]*\p{Zs}*[\pL°][\pL/²³]*$`)
	// grouped matches a number whose one mark could be a decimal or a thousands separator.
	grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
)

// meansNumber reports whether the cell's writer had a number in mind, readable or not.
func meansNumber(cell []byte) bool {
	if _, ok := parseNumber(cell, '.'); ok {
		return true
	}
	return formatted.Match(cell) && !dotDate.Match(cell)
}

func notNumber(line int64, column, cell string) error {
	advice := "correct it, name it with --missing, or read the column as text with --factor"
	if meansNumber([]byte(cell)) {
		advice = "save numbers without thousands separators or symbols, set --decimal, or read the column as text with --factor"
	}
	return cellError(line, column, cell, "is not a number; "+advice)
}
