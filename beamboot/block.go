package beamboot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
)

// A block is many rows as one element, since a runner's cost is mostly per
// element. Each row is its features, outcome, weight, offset and cluster, in
// eight bytes each. Blocks never outlive a pipeline.
const (
	blockBytes  = 1 << 20
	otherFields = 4
)

func (j *Job) rowBytes() int { return 8 * (j.features + otherFields) }

func appendRow(block []byte, row *Row) []byte {
	weight, cluster := 1.0, uint64(0)
	if row.Weight != nil {
		weight = *row.Weight
	}
	if row.Cluster != "" {
		hash := fnv.New64a()
		_, _ = io.WriteString(hash, row.Cluster) // a hash cannot fail
		cluster = max(1, hash.Sum64())
	}
	for _, values := range [...][]float64{row.X, {row.Y, weight, row.Offset}} {
		for _, v := range values {
			block = binary.LittleEndian.AppendUint64(block, math.Float64bits(v))
		}
	}
	return binary.LittleEndian.AppendUint64(block, cluster)
}

func (j *Job) unpack(block []byte) bootpath.Rows {
	n, d := len(block)/j.rowBytes(), j.features
	rows := bootpath.Rows{Y: make([]float64, n), Weight: make([]float64, n), Offset: make([]float64, n), Cluster: make([]bootpath.ClusterKey, n)}
	x := make([]float64, n*d)
	for i := range n {
		word := func(k int) uint64 { return binary.LittleEndian.Uint64(block[i*j.rowBytes()+8*k:]) }
		for k := range d {
			x[i*d+k] = math.Float64frombits(word(k))
		}
		rows.Y[i], rows.Weight[i], rows.Offset[i] = math.Float64frombits(word(d)), math.Float64frombits(word(d+1)), math.Float64frombits(word(d+2))
		if cluster := word(d + 3); cluster != 0 {
			rows.Cluster[i] = bootpath.Key(cluster)
		}
	}
	if len(x) > 0 {
		rows.X = mat.NewDense(n, d, x)
	}
	return rows
}

// describe shows a bad row itself, since a PCollection's rows have no numbers.
func describe(err error, rows bootpath.Rows) error {
	bad, ok := errors.AsType[*bootpath.DataError](err)
	if !ok {
		return err
	}
	var x []float64
	if rows.X != nil {
		x = mat.Row(nil, bad.Row, rows.X)
	}
	return fmt.Errorf("in the row with X = %v and Y = %v, column %s is %v: %w", x[:min(len(x), 10)], rows.Y[bad.Row], bad.Column, bad.Value, bad.Err)
}
