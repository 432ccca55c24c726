package bootpath

import (
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath/internal/clusters"
	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/screen"
)

// An input is a view of the caller's rows, of the right shape. Absent columns are nil.
type input struct {
	x                 dense.Matrix
	y, weight, offset []float64
	cluster           []ClusterKey
}

func (p *plan) view(r *Rows) (input, error) {
	rows, features := r.Dims()
	in := input{x: dense.Matrix{Rows: rows}, y: screen.Part(r.Y, 0, len(r.Y)), weight: screen.Part(r.Weight, 0, len(r.Weight)),
		offset: screen.Part(r.Offset, 0, len(r.Offset)), cluster: screen.Part(r.Cluster, 0, len(r.Cluster))}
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
		in.x = dense.View(r.X)
	}
	return in, nil
}

// An intake checks rows, and remembers what later rows must agree with.
type intake struct {
	habits
	rows     int64 // accepted, and of positive weight
	clusters clusters.Sketch
	cells    screen.Cells
}

// habits are the conventions that the rows so far have followed.
type habits struct {
	screen.Labels
	clustered, unclustered bool
}

// check changes nothing if it returns an error. first is the number of in's first row.
func (k *intake) check(p *plan, in *input, first int) error {
	if i, j := k.cells.FirstBad(p.Ops, in.x); i >= 0 {
		return &DataError{Row: first + i, Column: p.Names[j], Feature: j, Value: in.x.Row(i)[j], Err: ErrNotFinite}
	}
	bad := func(i int, column string, v float64, err error) error {
		if !screen.InRange(v) {
			err = ErrNotFinite
		}
		return &DataError{Row: first + i, Column: column, Feature: -1, Value: v, Err: err}
	}
	h := k.habits
	if i, rule := h.checkOutcomes(p.loss.Outcome, in.y); i >= 0 {
		return bad(i, "Y", in.y[i], because(ErrOutcome, "%s takes %s", p.loss.Name, rule))
	}
	if i := screen.FirstUnder(0, in.weight); i >= 0 {
		return bad(i, "Weight", in.weight[i], ErrWeight)
	}
	for i, v := range in.offset {
		if !screen.InRange(v) || v != 0 && !p.loss.isRegression() {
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

// checkOutcomes returns the index of the first bad outcome and the rule that it breaks, or -1.
func (h *habits) checkOutcomes(kind Outcome, y []float64) (int, string) {
	switch kind {
	case Binary:
		return h.FirstBad(y), screen.LabelRule
	case NonNegative:
		return screen.FirstUnder(0, y), "no negative outcome"
	}
	return screen.FirstUnder(-screen.Largest, y), "finite outcomes"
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
	h := habits{screen.Labels{SawZero: k.SawZero || other.SawZero, SawMinusOne: k.SawMinusOne || other.SawMinusOne},
		k.clustered || other.clustered, k.unclustered || other.unclustered}
	if h.clustered && h.unclustered {
		return because(ErrShape, "some shards have clusters and some have none")
	}
	if h.SawZero && h.SawMinusOne {
		return fmt.Errorf("one shard has the label 0 and another -1: %w", ErrOutcome)
	}
	k.habits, k.rows = h, k.rows+other.rows
	k.clusters.Merge(&other.clusters)
	return nil
}

func (k *intake) layout(c *codec.Codec) {
	for _, habit := range []*bool{&k.SawZero, &k.SawMinusOne, &k.clustered, &k.unclustered} {
		c.Bool(habit)
	}
	codec.Int(c, &k.rows, maxCount)
	k.clusters.Layout(c)
}
