package table

import (
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A block holds the rows of a chunk that some outcome can use. A factor's cell holds its
// level's code: in the block's own dictionary at first, and in the column's once admitted.
type block struct {
	chunk
	// shared has no y. Each outcome's is in outcomes, with NaN where it is missing.
	shared   values
	outcomes [][]float64

	levels  []dictionary // for each factor
	counts  InputCounts
	missing []int64 // cells, for each field
	lastRow []byte  // the text of the last complete row, and what follows it
	err     error
	// failures holds, for each of several outcomes, the first error in its own column.
	failures []error
	// quotedNA describes the first NA that only its quotes made a value.
	quotedNA error
}

func (b *block) len() int { return len(b.shared.lines) }

// errorOf returns the place for an error that concerns one outcome or, for absent, all.
func (b *block) errorOf(outcome int) *error {
	if outcome == absent {
		return &b.err
	}
	return &b.failures[outcome]
}

// cells returns the storage of a reader's columns[j], which has a value every stride elements.
func (b *block) cells(j int) (cells []float64, stride int) {
	if j < len(b.outcomes) {
		return b.outcomes[j], 1
	}
	x := b.shared.x
	return x[min(j-len(b.outcomes), len(x)):], b.shared.features()
}

// of returns all rows with one outcome's cells, missing or not.
func (b *block) of(outcome int) values {
	v := b.shared
	v.y = b.outcomes[outcome]
	return v
}

// from returns the values of the rows from the given one on.
func (b *block) from(first int) *block {
	rest := &block{shared: b.shared.slice(first, b.len())}
	for _, y := range b.outcomes {
		rest.outcomes = append(rest.outcomes, y[first:])
	}
	return rest
}

// values are the cells of some rows, with one outcome. A role that no column has is empty.
type values struct {
	x, y, weights, offsets   []float64
	clusters, secondClusters []bootpath.ClusterKey
	lines                    []int64
}

func (v *values) features() int { return len(v.x) / max(1, len(v.lines)) }

// assign gives dst all the cells but the features.
func (v *values) assign(dst *bootpath.Rows) {
	dst.Y, dst.Weight, dst.Offset, dst.Cluster, dst.SecondCluster = v.y, v.weights, v.offsets, v.clusters, v.secondClusters
}

func (v values) slice(from, to int) values {
	features := v.features()
	return values{v.x[from*features : to*features], rows.Part(v.y, from, to), rows.Part(v.weights, from, to),
		rows.Part(v.offsets, from, to), rows.Part(v.clusters, from, to), rows.Part(v.secondClusters, from, to), v.lines[from:to]}
}

func (v *values) reset() {
	*v = values{v.x[:0], v.y[:0], v.weights[:0], v.offsets[:0], v.clusters[:0], v.secondClusters[:0], v.lines[:0]}
}

// withOutcome returns the rows whose outcome is not missing. If there are others, it copies them to scratch.
func (v values) withOutcome(scratch *values) values {
	if !slices.ContainsFunc(v.y, math.IsNaN) {
		return v
	}
	scratch.reset()
	for from, to := 0, 0; to <= len(v.y); to++ {
		if to < len(v.y) && !math.IsNaN(v.y[to]) {
			continue
		}
		s, run := scratch, v.slice(from, to)
		*s = values{append(s.x, run.x...), append(s.y, run.y...), append(s.weights, run.weights...),
			append(s.offsets, run.offsets...), append(s.clusters, run.clusters...),
			append(s.secondClusters, run.secondClusters...), append(s.lines, run.lines...)}
		from = to + 1
	}
	return *scratch
}
