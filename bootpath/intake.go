package bootpath

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath/internal/clusters"
	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/bootpath/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// largest bounds every value, so that squares and their sums stay finite.
const largest = 1e100

// An input is a view of the caller's rows, of the right shape. Absent columns are nil.
type input struct {
	x                 dense.Matrix
	y, weight, offset []float64
	cluster           []ClusterKey
}

func (p *plan) view(r *Rows) (input, error) {
	rows, features := r.Dims()
	in := input{x: dense.Matrix{Rows: rows}, y: part(r.Y, 0, len(r.Y)), weight: part(r.Weight, 0, len(r.Weight)),
		offset: part(r.Offset, 0, len(r.Offset)), cluster: part(r.Cluster, 0, len(r.Cluster))}
	if err := r.checkLengths(rows); err != nil || rows == 0 {
		return in, err
	}
	if p.loss.Outcome == NoOutcome {
		in.y = nil
	} else if in.y == nil {
		return in, because(ErrShape, "Y has 0 elements for %d rows", rows)
	}
	if features != p.features {
		return in, because(ErrShape, "X has %d columns, and the model has %d", features, p.features)
	}
	if features > 0 {
		x, ok := r.X.(mat.RawMatrixer)
		if !ok {
			x = mat.DenseCopyOf(r.X)
		}
		raw := x.RawMatrix()
		in.x = dense.Matrix{Data: raw.Data, Rows: rows, Cols: features, Stride: raw.Stride}
	}
	return in, nil
}

// An intake checks rows, and remembers what later rows must agree with.
type intake struct {
	habits
	rows     int64 // accepted, and of positive weight
	clusters clusters.Sketch
	sum      [1]float64
}

// habits are the conventions that the rows so far have followed.
type habits struct {
	sawZero, sawMinusOne   bool // as labels of a binary outcome
	clustered, unclustered bool
}

// check changes nothing if it returns an error. first is the number of in's first row.
func (k *intake) check(p *plan, in *input, first int) error {
	if err := k.checkFeatures(p, in, first); err != nil {
		return err
	}
	bad := func(i int, column string, v float64, err error) error {
		if !(math.Abs(v) <= largest) {
			err = ErrNotFinite
		}
		return &DataError{Row: first + i, Column: column, Feature: -1, Value: v, Err: err}
	}
	h := k.habits
	if i, rule := h.checkOutcomes(p.loss.Outcome, in.y); i >= 0 {
		return bad(i, "Y", in.y[i], because(ErrOutcome, "%s takes %s", p.loss.Name, rule))
	}
	for i, w := range in.weight {
		if !(w >= 0 && w <= largest) {
			return bad(i, "Weight", w, ErrWeight)
		}
	}
	for i, v := range in.offset {
		if !(math.Abs(v) <= largest) || v != 0 && !p.loss.isRegression() {
			return bad(i, "Offset", v, because(ErrShape, "%s takes no offset", p.loss.Name))
		}
	}
	h.unclustered = h.unclustered || in.cluster == nil && in.x.Rows > 0
	for _, key := range in.cluster {
		h.clustered, h.unclustered = h.clustered || key.hash != 0, h.unclustered || key.hash == 0
	}
	if h.clustered && h.unclustered {
		return because(ErrShape, "some rows have a Cluster and some have none")
	}
	k.habits = h
	return nil
}

// checkFeatures looks at single values only if their sum of squares is suspect.
func (k *intake) checkFeatures(p *plan, in *input, first int) error {
	x := in.x
	if x.Stride == x.Cols && x.Rows*x.Cols < math.MaxInt32 {
		x = kernel.RowMatrix(x.Data[:x.Rows*x.Cols])
	}
	suspect := false
	for i := 0; i < x.Rows && x.Cols > 0 && !suspect; i++ {
		row := x.Slice(i, i+1)
		if x.Cols >= 32 {
			p.Dots(k.sum[:], 1, row, row)
		} else {
			k.sum[0] = 0
			for _, v := range x.Row(i) {
				k.sum[0] += v * v
			}
		}
		suspect = !(k.sum[0] <= largest*largest)
	}
	for i := 0; suspect && i < in.x.Rows; i++ {
		for j, v := range in.x.Row(i) {
			if !(math.Abs(v) <= largest) {
				return &DataError{Row: first + i, Column: p.Names[j], Feature: j, Value: v, Err: ErrNotFinite}
			}
		}
	}
	return nil
}

// checkOutcomes returns the index of the first bad outcome and the rule that it breaks, or -1.
func (h *habits) checkOutcomes(kind Outcome, y []float64) (int, string) {
	if kind != Binary {
		least := -largest
		if kind == NonNegative {
			least = 0
		}
		for i, v := range y {
			if !(v >= least && v <= largest) {
				return i, "no negative outcome"
			}
		}
		return -1, ""
	}
	for i, v := range y {
		// Labels are random, so test in a way that does not branch on them.
		if v*(v-1) == 0 && !h.sawMinusOne && h.sawZero || v*v == 1 && h.sawMinusOne {
			continue
		}
		h.sawZero, h.sawMinusOne = h.sawZero || v == 0, h.sawMinusOne || v == -1
		if v != 0 && v != 1 && v != -1 || h.sawZero && h.sawMinusOne {
			return i, "0 and 1, or -1 and 1"
		}
	}
	return -1, ""
}

// count records checked rows.
func (k *intake) count(in *input) {
	if in.weight == nil && in.cluster == nil {
		k.rows += int64(in.x.Rows)
		return
	}
	for i := range in.x.Rows {
		if w := in.weightOf(i); w > 0 {
			k.rows++
			if k.clustered {
				k.clusters.Add(in.cluster[i].hash, w)
			}
		}
	}
}

func (in *input) weightOf(i int) float64 {
	if in.weight == nil {
		return 1
	}
	return in.weight[i]
}

func (k *intake) checkClusters() error {
	if k.clustered && k.clusters.Census().Count < 2 {
		return because(ErrTooFewClusters, "every row is in the same cluster, so nothing shows how clusters vary")
	}
	return nil
}

// merge adds the rows of another shard.
func (k *intake) merge(other *intake) error {
	h := habits{k.sawZero || other.sawZero, k.sawMinusOne || other.sawMinusOne,
		k.clustered || other.clustered, k.unclustered || other.unclustered}
	if h.clustered && h.unclustered {
		return because(ErrShape, "some shards have clusters and some have none")
	}
	if h.sawZero && h.sawMinusOne {
		return fmt.Errorf("one shard has the label 0 and another -1: %w", ErrOutcome)
	}
	k.habits, k.rows = h, k.rows+other.rows
	k.clusters.Merge(&other.clusters)
	return nil
}

func (k *intake) layout(c *codec.Codec) {
	for _, habit := range []*bool{&k.sawZero, &k.sawMinusOne, &k.clustered, &k.unclustered} {
		c.Bool(habit)
	}
	codec.Int(c, &k.rows, maxCount)
	k.clusters.Layout(c)
}
