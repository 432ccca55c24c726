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
	// X holds the features, without a column of ones. It may be nil if there are none.
	X mat.Matrix
	// Y is nil for a model with no outcome.
	Y []float64

	// Weight, if not nil, holds sample weights. Their scale does not matter, so
	// they are not counts: a row of weight 2 is not two rows. Zero drops the row.
	Weight []float64
	// Offset, if not nil, is added to x'theta.
	Offset []float64
	// Cluster, if not nil, makes the intervals cluster-robust. A cluster's rows may lie anywhere.
	Cluster []ClusterKey
}

// A Row is one row of [Rows].
type Row struct {
	X []float64
	Y float64
	// Weight is 1 if nil.
	Weight *float64
	Offset float64
	// Cluster is set in every row of a stream, or in none.
	Cluster ClusterKey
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
	if x, ok := r.X.(*mat.Dense); r.X == nil || ok && x == nil {
		return len(r.Y), 0
	}
	return r.X.Dims()
}

// ReadRows implements [Source], sharing r's storage where it can.
func (r Rows) ReadRows(dst *Rows, from, to int) error {
	count, features := r.Dims()
	if err := r.checkLengths(count); err != nil {
		return err
	}
	*dst = Rows{Y: rows.Part(r.Y, from, to), Weight: rows.Part(r.Weight, from, to), Offset: rows.Part(r.Offset, from, to), Cluster: rows.Part(r.Cluster, from, to)}
	if features == 0 || from == to {
		return nil
	}
	if x, ok := r.X.(*mat.Dense); ok {
		dst.X = x.Slice(from, to, 0, features)
		return nil
	}
	x := mat.NewDense(to-from, features, nil)
	for i := from; i < to; i++ {
		mat.Row(x.RawRowView(i-from), i, r.X)
	}
	dst.X = x
	return nil
}

func (r *Rows) checkLengths(rows int) error {
	for i, n := range [...]int{len(r.Y), len(r.Weight), len(r.Offset), len(r.Cluster)} {
		if n != 0 && n != rows {
			return fault.Because(ErrShape, "%s has %d elements for %d rows", [...]string{"Y", "Weight", "Offset", "Cluster"}[i], n, rows)
		}
	}
	return nil
}
