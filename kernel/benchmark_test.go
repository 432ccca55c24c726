package kernel_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/kernel"
)

// These benchmarks use the default back end, which SGDBOOT_BACKEND overrides.
func defaultOps[T kernel.Float](b *testing.B) kernel.Ops[T] {
	backend, err := kernel.Open("")
	if err != nil {
		b.Fatal(err)
	}
	return kernel.For[T](backend)
}

// A newtonPass holds the operands of one block of a Newton pass.
type newtonPass struct {
	kernel.Ops[float64]
	table, z, scratch, h, buckets kernel.Matrix[float64]
	centre, scale, sum            []float64
	u, norm, factor               []float64
	indices                       []uint16
	nextRow, nextIndex            int
}

const bucketRows = 8192

func newNewtonPass(ops kernel.Ops[float64], rows, cols, tableRows int) *newtonPass {
	matrix, padded := kernel.NewMatrix[float64], paddedCols[float64](cols)
	vector := func(n, used int) []float64 {
		v := matrix(1, n).Row(0)
		for i := range used {
			v[i] = rand.Float64()
		}
		return v
	}
	p := &newtonPass{
		Ops: ops, z: matrix(rows, cols), scratch: matrix(rows, cols), h: matrix(cols, cols), buckets: matrix(bucketRows, padded),
		table:  kernel.Matrix[float64]{Data: slices.Repeat(vector(cols-1, cols-1), tableRows), Rows: tableRows, Cols: cols - 1, Stride: cols - 1},
		centre: vector(padded, cols), scale: vector(padded, cols), sum: vector(padded, 0),
		u: vector(rows, 0), norm: vector(rows, 0), factor: vector(rows, rows), indices: make([]uint16, 8*bucketRows),
	}
	for i := range p.indices {
		p.indices[i] = uint16(rand.IntN(bucketRows))
	}
	p.standardize()
	return p
}

// advance returns *next, and moves it on by a block, round and round below end.
func (p *newtonPass) advance(next *int, end int) int {
	if *next+p.z.Rows > end {
		*next = 0
	}
	*next += p.z.Rows
	return *next - p.z.Rows
}

func (p *newtonPass) wide() kernel.Matrix[float64] { return p.z.Columns(0, len(p.sum)) }
func (p *newtonPass) addSymmetric()                { p.AddSymmetric(p.h, p.z, p.factor, p.scratch) }
func (p *newtonPass) addRows()                     { p.AddRows(p.sum, p.factor, p.wide()) }

func (p *newtonPass) standardize() {
	from := p.advance(&p.nextRow, p.table.Rows)
	p.Standardize(p.z, p.u, p.norm, p.table.Slice(from, from+p.z.Rows), p.centre, p.scale, p.scale)
}

func (p *newtonPass) scatterRows() {
	from := p.advance(&p.nextIndex, len(p.indices))
	p.ScatterRows(p.buckets, p.indices[from:from+p.z.Rows], p.factor, p.wide())
}

func (p *newtonPass) whole() {
	p.standardize()
	p.Sub(p.u, p.u, p.factor)
	p.Mul(p.u, p.u, p.factor)
	p.Max(p.u, p.u, []float64{0})
	p.Mul(p.norm, p.norm, p.factor)
	p.Largest(p.norm)
	p.addRows()
	p.addSymmetric()
	p.scatterRows()
}

// Tables of these sizes stay in the caches, and stream from main memory.
const cachedCells, streamedCells = 0, 1 << 25

func benchmarkBlocks(b *testing.B, tableCells int, widths []int, step func(*newtonPass)) {
	for _, cols := range widths {
		for _, rows := range []int{64, 128, 256} {
			b.Run(fmt.Sprintf("cols=%d/rows=%d", cols, rows), func(b *testing.B) {
				p := newNewtonPass(defaultOps[float64](b), rows, cols, max(rows, tableCells/cols))
				for b.Loop() {
					step(p)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

var passWidths = []int{4, 21, 201}

func BenchmarkNewtonPass(b *testing.B) {
	benchmarkBlocks(b, streamedCells, []int{4, 9, 21, 51, 101, 201, 1001}, (*newtonPass).whole)
}

func BenchmarkStandardize(b *testing.B) {
	b.Run("cached", func(b *testing.B) { benchmarkBlocks(b, cachedCells, passWidths, (*newtonPass).standardize) })
	b.Run("streamed", func(b *testing.B) { benchmarkBlocks(b, streamedCells, passWidths, (*newtonPass).standardize) })
}

func BenchmarkAddSymmetric(b *testing.B) {
	benchmarkBlocks(b, cachedCells, []int{1, 4, 8, 9, 21, 101, 201, 257, 1001}, (*newtonPass).addSymmetric)
}

func BenchmarkAddRows(b *testing.B) {
	benchmarkBlocks(b, cachedCells, passWidths, (*newtonPass).addRows)
}

func BenchmarkScatterRows(b *testing.B) {
	benchmarkBlocks(b, cachedCells, passWidths, (*newtonPass).scatterRows)
}

func BenchmarkShortCalls(b *testing.B) {
	for _, rows := range []int{64, 256} {
		p := newNewtonPass(defaultOps[float64](b), rows, 8, rows)
		for _, c := range []struct {
			name string
			call func()
		}{
			{"Mul", func() { p.Mul(p.u, p.norm, p.factor) }},
			{"MaxRepeated", func() { p.Max(p.u, p.norm, []float64{1}) }},
			{"Div", func() { p.Div(p.u, p.norm, p.factor) }},
			{"Sqrt", func() { p.Sqrt(p.u, p.norm) }},
			{"Largest", func() { p.Largest(p.norm) }},
			{"AXPY", func() { p.AXPY(p.scratch, p.factor, p.z) }},
			{"Scale", func() { p.Scale(p.scratch, p.factor, p.z) }},
			{"MulVec", func() { p.MulVec(p.u, p.z, p.scale) }},
		} {
			b.Run(fmt.Sprintf("%s/rows=%d", c.name, rows), func(b *testing.B) {
				for b.Loop() {
					c.call()
				}
			})
		}
	}
}

// benchmarkTwoPoint draws 8192 by 1024 multipliers, in blocks that reuse one matrix.
func benchmarkTwoPoint[T kernel.Float](b *testing.B) {
	const rows, lanes = 8192, 1024
	ops, m, tokens := defaultOps[T](b), kernel.NewMultipliers(kernel.TwoPoint, 1, lanes), make([]kernel.Token, rows)
	for i := range tokens {
		tokens[i] = m.Token(uint64(i))
	}
	for _, height := range []int{64, 256, rows} {
		b.Run(fmt.Sprint("rows=", height), func(b *testing.B) {
			w := kernel.NewMatrix[T](height, lanes)
			for b.Loop() {
				for i := 0; i < rows; i += height {
					ops.Draw(w, m, tokens[i:i+height], 0)
				}
			}
		})
	}
}

func BenchmarkDrawTwoPoint(b *testing.B) {
	b.Run("float32", benchmarkTwoPoint[float32])
	b.Run("float64", benchmarkTwoPoint[float64])
}
