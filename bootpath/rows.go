package bootpath

import (
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A ClusterKey stands for a cluster of rows that may be correlated. Make one with [Key].
type ClusterKey struct{ hash uint64 }

// Key returns the key of the cluster called id. It is the same in every process and release.
// An integer has the same key in every type, and a string's key is not that of the number it spells.
func Key[ID string | int | int32 | int64 | uint | uint32 | uint64](id ID) ClusterKey {
	var h uint64
	switch id := any(id).(type) {
	case string:
		if h = uint64(len(id)); id == "" {
			h = rows.Scramble(h) // the loop would leave it as the integer 0
		}
		for ; len(id) > 0; id = id[min(8, len(id)):] {
			var word uint64
			for i := range min(8, len(id)) {
				word |= uint64(id[i]) << (8 * i)
			}
			h = rows.Scramble(h) ^ word
		}
	case int:
		h = uint64(id)
	case int32:
		h = uint64(id)
	case int64:
		h = uint64(id)
	case uint:
		h = uint64(id)
	case uint32:
		h = uint64(id)
	case uint64:
		h = id
	}
	return ClusterKey{max(1, rows.Scramble(h))}
}

// Rows is a table in memory. The slices have one element for each row.
type Rows struct {
	// X holds the features, without a column of ones. It may be nil if there are none, or a [*Sparse].
	X mat.Matrix
	// Y is nil for a model with no outcome.
	Y []float64
	// Outcomes takes the place of Y for [FitMetrics] and a [MetricStream]. It has a column for each outcome.
	Outcomes mat.Matrix

	// Weight, if not nil, holds sample weights. Their scale does not matter, so
	// they are not counts: a row of weight 2 is not two rows. Zero drops the row.
	Weight []float64
	// Offset, if not nil, is added to x'theta.
	Offset []float64
	// Cluster, if not nil, makes the intervals cluster-robust. A cluster's rows may lie anywhere.
	Cluster []ClusterKey
	// SecondCluster, if not nil, makes the clusters two-way, as by firm and by year: rows may
	// be correlated if they share either key. It needs Cluster, one outcome and the exact engine.
	SecondCluster []ClusterKey
}

// A Row is one row of [Rows].
type Row struct {
	X []float64
	// Indices, if not nil, makes the row sparse. It holds columns, and X their values, or nil if all are 1.
	Indices []int32
	Y       float64
	// Outcomes takes the place of Y for a [MetricStream].
	Outcomes []float64
	// Weight is 1 if nil.
	Weight *float64
	Offset float64
	// Cluster is set in every row of a stream, or in none.
	Cluster ClusterKey
	// SecondCluster is too, and needs Cluster.
	SecondCluster ClusterKey
}

// A Source is a table that can be read many times, such as [Rows] or a file.
type Source interface {
	// Dims returns the number of rows, and of columns in X.
	Dims() (rows, features int)
	// ReadRows makes dst hold rows from to to-1. dst is empty or as the last
	// call left it, so its storage can be reused. Calls with different dst may
	// run at the same time.
	ReadRows(dst *Rows, from, to int) error
}

// Dims implements [Source].
func (r Rows) Dims() (rows, features int) {
	switch {
	case !isNil(r.X):
		return r.X.Dims()
	case !isNil(r.Outcomes):
		rows, _ = r.Outcomes.Dims()
		return rows, 0
	}
	return len(r.Y), 0
}

func isNil(m mat.Matrix) bool {
	d, isDense := m.(*mat.Dense)
	s, isSparse := m.(*Sparse)
	return m == nil || isDense && d == nil || isSparse && s == nil
}

// ReadRows implements [Source], sharing r's storage where it can.
func (r Rows) ReadRows(dst *Rows, from, to int) error {
	count, _ := r.Dims()
	if err := r.checkLengths(count); err != nil {
		return err
	}
	*dst = Rows{X: partOfMatrix(r.X, from, to), Y: rows.Part(r.Y, from, to), Outcomes: partOfMatrix(r.Outcomes, from, to),
		Weight: rows.Part(r.Weight, from, to), Offset: rows.Part(r.Offset, from, to), Cluster: rows.Part(r.Cluster, from, to),
		SecondCluster: rows.Part(r.SecondCluster, from, to)}
	return nil
}

// partOfMatrix returns rows from to to-1 of m, or nil if they have no elements.
func partOfMatrix(m mat.Matrix, from, to int) mat.Matrix {
	if isNil(m) || from == to {
		return nil
	}
	_, cols := m.Dims()
	if cols == 0 {
		return nil
	}
	if d, ok := m.(*mat.Dense); ok {
		return d.Slice(from, to, 0, cols)
	}
	if s, ok := m.(*Sparse); ok {
		return new(rows.SliceOf(s, from, to))
	}
	part := mat.NewDense(to-from, cols, nil)
	for i := from; i < to; i++ {
		mat.Row(part.RawRowView(i-from), i, m)
	}
	return part
}

func (r *Rows) checkLengths(rows int) error {
	for i, n := range [...]int{len(r.Y), len(r.Weight), len(r.Offset), len(r.Cluster), len(r.SecondCluster)} {
		if n != 0 && n != rows {
			return fault.Because(ErrShape, "%s has %d elements for %d rows", [...]string{"Y", "Weight", "Offset", "Cluster", "SecondCluster"}[i], n, rows)
		}
	}
	if !isNil(r.Outcomes) {
		if n, _ := r.Outcomes.Dims(); n != rows {
			return fault.Because(ErrShape, "Outcomes has %d rows, and X has %d", n, rows)
		}
	}
	return nil
}
