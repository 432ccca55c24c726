package table

import (
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// Checkpoints store fingerprints, so a change here would make stored input count twice.
func TestFingerprintKeepsItsLayout(t *testing.T) {
	text := "y,shop,w\nNA,a,1\n1,a,0\n" + strings.Repeat("0.5,b,2\n-1,a,3\n", 11)
	f := testkit.Must(OpenFeed(t.Context(), strings.NewReader(text), Spec{Y: "y", Weights: "w"},
		Start{LevelRows: 100, WantedAt: 100, History: new(History)}))
	defer f.Close()
	if err := f.Each(func(rows bootpath.Rows) (int, error) { return len(rows.Y), nil }, nil, func() error { return nil }); err != nil {
		t.Fatal(err)
	}
	bits := math.Float64bits
	pair := testkit.Must(binary.Append(nil, binary.LittleEndian, []uint64{bits(0.5), 1, bits(2), bits(-1), 0, bits(3)}))
	rows := strings.Repeat(string(pair), 11)
	want := Fingerprint{Counts: Counts{Read: 24, Missing: 1, ZeroWeight: 1}, Hash: xxhash.Sum64String(rows)}
	for _, n := range []int{1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20} {
		want.Marks = append(want.Marks, xxhash.Sum64String(rows[:24*n]))
	}
	if got := f.Runs(); !reflect.DeepEqual(got, []Fingerprint{want}) {
		t.Errorf("got %v, want %v", got, want)
	}
}
