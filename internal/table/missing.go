package table

import (
	"bytes"
	"regexp"
	"slices"
)

// isNA reports whether the cell is a word that R, NumPy or pandas writes for a missing value.
func isNA(cell []byte) bool {
	switch string(cell) {
	case "NA", "NaN", "nan", "NAN":
		return true
	}
	return false
}

// isAmbiguous reports whether the cell is what Stata, a database, a person or
// a spreadsheet writes for a missing value. Each of these can also be a real level.
func isAmbiguous(cell []byte) bool {
	switch len(cell) {
	case 1, 2:
		return string(cell) == "." || string(cell) == `\N`
	case 3:
		return cell[1] == '/' && bytes.EqualFold(cell, []byte("N/A"))
	case 4:
		return bytes.EqualFold(cell, []byte("NULL")) || bytes.EqualFold(cell, []byte("#N/A"))
	}
	return false
}

// isOrdinary spares most text the other checks. It is false for an empty cell, and for every word above.
func isOrdinary(cell []byte) bool {
	return len(cell) > len("NULL") || len(cell) > 0 && cell[0]|0x20 != 'n' && cell[0] != '.' && cell[0] != '\\' && cell[0] != '#'
}

// missingCodes returns the values of those spellings of a missing cell that are
// numbers. A flag may have a decimal point whatever mark the file has.
func missingCodes(spellings []string, decimal byte) (codes []float64) {
	for _, spelling := range spellings {
		for _, mark := range []byte{'.', decimal} {
			if v, ok := parseNumber([]byte(spelling), mark); ok {
				codes = append(codes, v)
				break
			}
		}
	}
	return codes
}

// plainNumber matches a number that is not likely to be a label, as 0999 and 1e3
// are, and that has too few digits to round to a neighbouring identifier.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d{0,14})([.,]\d+)?$`)

// isCode reports whether the cell is a number with one of these values.
func isCode(cell []byte, decimal byte, codes []float64) bool {
	if len(codes) == 0 {
		return false
	}
	v, ok := parseNumber(cell, decimal)
	return ok && slices.Contains(codes, v)
}

// isListed reports whether the cell is empty, or has the very text that the spec lists as missing.
func (p *parser) isListed(cell []byte) bool {
	return len(cell) == 0 || len(p.missing) > 0 && slices.Contains(p.missing, string(p.canonical(cell)))
}

// isLiteral reports whether the user has said that this word is a real value of the field.
func (p *parser) isLiteral(field int, cell []byte) bool {
	return slices.Contains(p.literals[p.names[field]], string(cell))
}

// isMissing judges a cell of a field that is used, apart from codes that are spelled
// otherwise than in the spec. R quotes the text "NA" and leaves a missing NA bare.
func (p *parser) isMissing(field int, cell []byte, isQuoted bool) bool {
	if p.isListed(cell) {
		return true
	}
	if !isNA(cell) {
		return false
	}
	return p.verbatim || p.fields[field]&asNumber != 0 || !isQuoted && !p.isLiteral(field, cell)
}

// isTextCode reports whether a cell of a text column is a missing code, such as -999.0 for -999.
func (p *parser) isTextCode(cell []byte) bool {
	return len(p.codes) > 0 && plainNumber.Match(cell) && isCode(cell, p.decimal, p.codes)
}

// startsQuoted reports whether a cell, with its padding, opens with a quote.
func startsQuoted(raw []byte) bool {
	for _, b := range raw {
		if !isPadding(b) {
			return b == '"'
		}
	}
	return false
}

func (p *parser) ambiguous(r *record, field int) error {
	advice := "list it among all the column's levels in --levels"
	if (field == p.cluster || field == p.secondCluster) && !slices.ContainsFunc(p.columns, func(c *column) bool { return c.field == field }) {
		advice = "say that it is a real cluster with --levels COLUMN=VALUE"
	} else if slices.ContainsFunc(p.columns, func(c *column) bool { return c.field == field && c.isAbsorbed }) {
		advice = "say that it is a real level with --levels COLUMN=VALUE"
	}
	return cellError(r.line, p.names[field], string(r.texts[field]), "may stand for a missing cell; name it with --missing, or "+advice)
}

// warnOfQuotedNA speaks once, and only of a file that quotes its numbers too, since there quotes do not mark text.
func (r *reader) warnOfQuotedNA(b *block) {
	if r.quotesNumbers && b.quotedNA != nil {
		r.spec.Notef("warning: %v", b.quotedNA)
		r.quotesNumbers = false
	}
}
