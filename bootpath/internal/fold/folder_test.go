package fold

import (
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// A stream folds a held row later, so counting it now would count it twice.
func TestRowsThatAreLeftOutDoNotCountInTheirClusters(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		boot := &Bootstrap{Backend: b, Threads: 1}
		g := boot.ops()
		linear := family.New(family.Loss{Vector: family.VectorScore{Shape: kernel.Identity, Gain: 1, Residual: true}}, false, g.Ops)
		block := rows.Block{X: dense.AsColumn([]float64{1, 2, 3, 4}), Y: []float64{1, 1, 1, 1}, Keys: []uint64{7, 7, 7, 8}, Clustered: true}
		e := family.NewEvaluator(linear, g, 1, block.Len())
		e.SetCoordinates(family.NewCoordinates(linear, g, family.Point{Theta: dense.Vector(1), Basis: dense.Identity(1), WeightScale: 1}, 1))
		e.Evaluate(block)
		e.LeaveOut([]int{1, 3})

		f, folder := New(1, true), NewFolder(e, family.AlongRow, boot, block.Len())
		folder.SetPlan(new(Plan))
		folder.Prepare()
		folder.AddTo(f)
		if want := []float64{2, 0}; !slices.Equal(f.rows, want) {
			t.Errorf("the clusters have %v rows, want %v", f.rows, want)
		}
	})
}
