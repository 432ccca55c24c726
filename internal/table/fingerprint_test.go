package table

import (
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/sgdboot/sgdboot/internal/testkit"
)

// Checkpoints store fingerprints, so a change here would make stored input count twice.
func TestFingerprintKeepsItsLayout(t *testing.T) {
	text := "y,shop,w\nNA,a,1\n1,a,0\n" + strings.Repeat("0.5,b,2\n-1,a,3\n", 11)
	f := testkit.Must(OpenFeed(t.Context(), strings.NewReader(text), Spec{Y: "y", Weights: "w"},
		Start{LevelRows: 100, WantedAt: 100, History: new(History)}))
	defer f.Close()
	if err := f.Each(new(contents), nil); err != nil {
		t.Fatal(err)
	}
	bits := math.Float64bits
	pair := testkit.Must(binary.Append(nil, binary.LittleEndian, []uint64{bits(0.5), xxhash.Sum64String("b"), bits(2), bits(-1), xxhash.Sum64String("a"), bits(3)}))
	rows := strings.Repeat(string(pair), 11)
	want := Fingerprint{Counts: InputCounts{Counts: Counts{Read: 24, Missing: 1, ZeroWeight: 1}}, Hash: xxhash.Sum64String(rows)}
	for _, n := range []int{1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20} {
		want.Marks = append(want.Marks, xxhash.Sum64String(rows[:24*n]))
	}
	if got := f.Runs(); !reflect.DeepEqual(got, []Fingerprint{want}) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRunsThatMayAgreeByChanceAreJoined(t *testing.T) {
	runs := func(text string) []Fingerprint {
		f := testkit.Must(OpenFeed(t.Context(), strings.NewReader("y\n"+text), Spec{Y: "y"}, Start{LevelRows: 100, WantedAt: 100, History: new(History)}))
		defer f.Close()
		if err := f.Each(new(contents), nil); err != nil {
			t.Fatal(err)
		}
		return f.Runs()
	}
	zeros := strings.Repeat("0\n", 500)
	for _, c := range []struct {
		a, b   string
		isSame bool
	}{
		{zeros, zeros, false},
		{zeros + numbered("1%d\n", 500), zeros + numbered("2%d\n", 500), false},
		{numbered("%d\n", 11), numbered("%d\n", 500), true},
		{zeros + numbered("1%d\n", 9), zeros + numbered("1%d\n", 9), true},
	} {
		if _, err := JoinRuns(runs(c.a), runs(c.b)); (err != nil) != c.isSame {
			t.Errorf("%d and %d bytes: got %v", len(c.a), len(c.b), err)
		}
	}
	if joined := testkit.Must(JoinRuns(runs(zeros), []Fingerprint{{}, {Follows: 1}})); joined[1].Follows != 0 || joined[2].Follows != 2 {
		t.Errorf("got %+v", joined)
	}
}
