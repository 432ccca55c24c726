package plain_test

import (
	"testing"

	"github.com/sgdboot/sgdboot/internal/plain"
)

func TestTextAndCell(t *testing.T) {
	for _, c := range []struct{ in, text, cell string }{
		{"", "", ""},
		{"größe in m²", "größe in m²", "größe in m²"},
		{"a=b-c", "a=b-c", "a=b-c"},
		{"\x1b[2J", `"\x1b[2J"`, `"\x1b[2J"`},
		{"two\nlines", `"two\nlines"`, `"two\nlines"`},
		{"\u202eevil", `"\u202eevil"`, `"\u202eevil"`},
		{"\xff", `"\xff"`, `"\xff"`},
		{"\t=1", `"\t=1"`, `"\t=1"`},
		{"=1+1", "=1+1", "'=1+1"},
		{" +1", " +1", "' +1"},
		{"-x", "-x", "'-x"},
		{"@sum", "@sum", "'@sum"},
	} {
		if text, cell := plain.Text(c.in), plain.Cell(c.in); text != c.text || cell != c.cell {
			t.Errorf("%q gave %q and %q, want %q and %q", c.in, text, cell, c.text, c.cell)
		}
	}
}
