package fold

import (
	"math"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// These folds are built by hand, in white coordinates, so that each correction has a closed form.

var testBootstrap = &Bootstrap{Backend: testkit.Must(kernel.Open("go")), Threads: 1}

// wantEffects finishes f after a move along the first axis, and checks the first coordinate of each corrected score.
func wantEffects(t *testing.T, f *Fold, kind family.ShareKind, move float64, want ...float64) {
	t.Helper()
	change := dense.Vector(f.Rank())
	change[0] = move
	v := testkit.Must(f.Finish(testBootstrap, Solution{ToWhite: dense.Identity(f.Rank()), Influence: dense.Identity(f.Rank()),
		GradientChange: change, Shares: kind, Rows: 100, MaxDF: 99}))
	got := dense.Column(testBootstrap.ops().Product(v.scores, v.influence), 0)
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return testkit.Near(a, b, 1e-12) }) {
		t.Errorf("the corrected scores are %v, want %v", got, want)
	}
}

func TestAHeavyRowIsMovedCorrectedAndSigned(t *testing.T) {
	for key := uint64(Slots); key < Slots+8; key++ {
		for _, kind := range []family.ShareKind{family.AlongRow, family.General} {
			f, root := New(1, false), dense.AsColumn([]float64{0.6})
			f.heavy.keys, f.heavy.scores = []uint64{key}, dense.WithRow(f.heavy.scores, []float64{1})
			if kind == family.General {
				f.heavy.general = []*share{{buffer: dense.Clone(root)}}
			} else {
				f.heavy.roots = dense.Clone(root)
			}
			lap := lapOf(key)
			_, sign := lap.place(key)
			wantEffects(t, f, kind, 0.5, sign*(1+0.36*0.5)/0.8)
		}
	}
}

// lightClusters have one row each, and the given scores along the first axis.
func lightClusters(rank int, scores ...float64) *Fold {
	f := New(rank, true)
	for slot, score := range scores {
		f.findSlots(make([]uint16, 1), []uint64{uint64(slot + 1)}, false)
		f.rows[slot], f.scores.Row(slot)[0] = 1, score
	}
	return f
}

func TestLightClustersAreCentredAndCorrected(t *testing.T) {
	// An even share of a quarter is a quarter in every direction.
	gain := 1 / math.Sqrt(0.75)
	wantEffects(t, lightClusters(3, 4, 0, 0, 0), family.Even, 0, 3*gain, -gain, -gain, -gain)
	// One row would hold three quarters in one direction, but such a guess stops at a half.
	wantEffects(t, lightClusters(3, 1, -1, 0, 0), family.AlongRow, 0, math.Sqrt2, -math.Sqrt2, 0, 0)
}

func TestClustersThatArePartlyInThePathsAreNotCentred(t *testing.T) {
	f := lightClusters(1, 4, 0)
	f.openMultiplied(10)
	if f.Centre(testBootstrap.ops(), nil); f.scores.Row(0)[0] != 4 {
		t.Errorf("the score is %v, want 4", f.scores.Row(0)[0])
	}
}

func TestTrackedSharesStayWithinTheirMemory(t *testing.T) {
	const rank, groups = 512, 100
	survey, count := new(Survey), 0
	for group := range groups {
		survey[group].rows, survey[group].trace = 1000, 1
	}
	tracked := survey.Heavy(rank, family.AlongRow)
	for group := range uint16(groups) {
		if tracked.has(group) {
			count++
		}
	}
	if count == 0 || count*8*rank*rank > maxTrackedBytes {
		t.Errorf("%d shares of rank %d are tracked", count, rank)
	}
}

// The survey of forgotten rows makes every cluster look alike.
func TestRetrackSeesSharesAndHeldRows(t *testing.T) {
	f, traces, held := lightClusters(1, 0), new(Traces), new(Survey)
	for group := range 1000 {
		traces[group], held[group].rows = 1, 1
	}
	f.shares[0] = &share{buffer: dense.Clone(dense.AsColumn([]float64{10})), rows: 1}
	held[7].rows, held[7].trace = 1, 100
	if tracked := f.Retrack(traces, held, family.AlongRow); !tracked.has(1) || !tracked.has(7) || tracked.has(2) {
		t.Errorf("the first groups are tracked as %b", tracked[0])
	}
}

func TestALargeClusterIsTrackedForItsSizeAlone(t *testing.T) {
	survey := new(Survey)
	for group := range 90 {
		survey[group].rows, survey[group].trace = 1, 1
	}
	survey[90].rows, survey[90].trace = 10, 10
	if tracked := survey.Heavy(2, family.AlongRow); !tracked.has(90) || tracked.has(0) {
		t.Errorf("the groups are tracked as %b", tracked[:2])
	}
}

// One unit has a quarter of the information along its direction, and it and one other have half of the rest each.
func TestAUnitHasItsLightShareOnTopOfItsDirections(t *testing.T) {
	v := &Variance{leverages: newLeverages(testBootstrap.ops(), 1, 1), hasLight: true, otherLightSquares: 0.25}
	v.leverages.addDirection([]float64{0}, []float64{0.5}, 1)
	v.leverages.endUnit(0.5)
	df, _ := v.bellMcCaffrey([]float64{0.5}, newDFScratch(&v.leverages))
	if want := 1 / (0.625*0.625 + 0.375*0.375); !testkit.Near(df, want, 1e-12) {
		t.Errorf("got %v degrees of freedom, want %v", df, want)
	}
}
