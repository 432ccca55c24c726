package bootpath

import (
	"cmp"
	"unsafe"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// This file turns the caller's rows into the blocks that the engines take.

// blockOf returns a view of r, if that has the plan's shape. Its values are not checked yet.
func (p *plan) blockOf(r *Rows, outcome rows.Outcome) (rows.Block, error) {
	count, features := r.Dims()
	b := rows.Block{X: dense.Matrix{Rows: count}, Weight: rows.Part(r.Weight, 0, len(r.Weight)), Offset: rows.Part(r.Offset, 0, len(r.Offset))}
	if err := r.checkLengths(count); err != nil || count == 0 {
		return b, err
	}
	if hasKeys(r.SecondCluster) {
		return b, errTwoWay
	}
	if outcome != rows.NoOutcome {
		if b.Y = r.Y; len(b.Y) == 0 {
			return b, fault.Because(ErrShape, "Y has 0 elements for %d rows", count)
		}
	}
	if features != p.features {
		return b, fault.Because(ErrShape, "X has %d columns, and the model has %d", features, p.features)
	}
	if s, ok := r.X.(*Sparse); ok && s != nil {
		b.Sparse = *s
	} else if features > 0 {
		b.X = dense.View(r.X)
	}
	setClusters(&b, r.Cluster)
	return b, nil
}

// setClusters gives b the clusters' keys, unless no row has one.
func setClusters(b *rows.Block, clusters []ClusterKey) {
	if b.Clustered = hasKeys(clusters); b.Clustered {
		b.Keys = unsafe.Slice(&clusters[0].hash, len(clusters)) // a ClusterKey is its hash and nothing else
	}
}

// tableOf returns a source as a table whose rows are numbered from firstKey.
func (p *plan) tableOf(source Source, firstKey uint64) exact.Table {
	return p.groupedTable(source, firstKey, oneWay)
}

// groupedTable is tableOf with the clusters of the given grouping.
func (p *plan) groupedTable(source Source, firstKey uint64, g grouping) exact.Table {
	count, _ := source.Dims()
	return exact.Table{Rows: count, NewReader: func() exact.Reader {
		var dst Rows
		var densified []float64
		var pairs []ClusterKey
		return func(from, to int) (rows.Block, error) {
			if err := source.ReadRows(&dst, from, to); err != nil {
				return rows.Block{}, err
			}
			b, err := p.groupedBlock(dst, g, from, &pairs)
			if b.FirstKey = firstKey + uint64(from); err == nil {
				err = checkRowsGiven(b.Len(), to-from)
			}
			if err == nil && p.exact != nil {
				return denseRows(b, from, &densified)
			}
			return b, err
		}
	}}
}

// groupedBlock is blockOf with the clusters of the given grouping. firstRow is the number that an error gives to the first.
func (p *plan) groupedBlock(r Rows, g grouping, firstRow int, scratch *[]ClusterKey) (rows.Block, error) {
	if g != oneWay {
		count, _ := r.Dims()
		if err := cmp.Or(r.checkLengths(count), checkBothKeys(r.Cluster, r.SecondCluster, count, firstRow)); err != nil {
			return rows.Block{}, err
		}
		r.Cluster, r.SecondCluster = g.keys(r.Cluster, r.SecondCluster, scratch), nil
	}
	return p.blockOf(&r, p.loss.Outcome)
}

func checkRowsGiven(given, asked int) error {
	if given != asked {
		return fault.Because(ErrShape, "the source gave %d rows when asked for %d", given, asked)
	}
	return nil
}

// denseRows returns rows as the exact engine takes them, which checks their values. firstRow is the number that an error gives to the first.
func denseRows(b rows.Block, firstRow int, scratch *[]float64) (rows.Block, error) {
	if !b.IsSparse() {
		return b, nil
	}
	if err := rows.CheckShape(&b.Sparse, firstRow); err != nil {
		return rows.Block{}, err
	}
	return b.Densified(scratch), nil
}
