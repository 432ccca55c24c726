package paths

import (
	"math"
	"math/rand/v2"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// A block is laneRows in the lanes' precision, shared by all panels.
type block[T kernel.Float] struct {
	in     laneRows
	x      kernel.Matrix[T]
	terms  []kernel.Term[T]
	tokens []kernel.Token
	// rates[i] makes the score Clip with k = 0 yield minus the rate times the
	// multiplier of tokens[i]. squares[i] does that for row i, times u².
	rates, squares []kernel.Term[T]

	pull          kernel.Pull[T] // for steps in one pass
	overlaps      []T
	crossProducts crossProducts[T]

	gram        kernel.Matrix[T] // products with the earlier rows of the same group
	disturbance kernel.Matrix[T] // a row for each token
	source      rand.PCG
	random      *rand.Rand
}

func (l *laneSet[T]) reserve(slots int) {
	for len(l.blocks) < slots {
		rows := l.settings.BlockRows()
		b := &block[T]{x: kernel.NewMatrix[T](rows, l.terms), terms: make([]kernel.Term[T], rows), tokens: make([]kernel.Token, rows)}
		b.random = rand.New(&b.source)
		l.reserveForMethod(b, rows)
		if l.disturbs() {
			b.disturbance = kernel.NewMatrix[T](rows, l.terms)
		}
		l.blocks = append(l.blocks, b)
	}
}

func (l *laneSet[T]) disturbs() bool { return l.settings.Loss.Vector.Disturbance != 0 }

// rowsPerToken is the number of rows that share a multiplier.
func (l *laneSet[T]) rowsPerToken() int {
	if l.perStep {
		return l.settings.Batch
	}
	return 1
}

func (l *laneSet[T]) pack(slot int, in laneRows) {
	b, rows, loss := l.blocks[slot], in.x.Rows, &l.settings.Loss
	b.in = in
	if !loss.HasParams() {
		kernel.Convert(l.settings.Backend, b.x.Slice(0, rows).Columns(0, dense.Padded(l.terms)), dense.Wide(in.x))
		gain, target, perOutcome := -loss.Vector.Gain, loss.Vector.Target, 0.0
		if loss.TargetIsOutcome() {
			target, perOutcome = 0, 1
		}
		terms, shift, y, rate := b.terms[:rows], in.shift[:rows], in.y[:rows], in.rate[:rows]
		for i := range terms {
			terms[i] = kernel.Term[T]{Shift: T(shift[i]), Target: T(target + perOutcome*y[i]), Gain: T(gain * rate[i])}
		}
	}
	b.tokens = b.tokens[:(rows+l.rowsPerToken()-1)/l.rowsPerToken()]
	for i := range b.tokens {
		key := uint64(in.firstStep) + uint64(i)
		if !l.perStep {
			key = in.keys[i]
		}
		b.tokens[i] = l.settings.Multipliers.Token(key)
	}
	if l.disturbs() {
		l.drawDisturbance(b)
	}
	l.packForMethod(b)
}

func (l *laneSet[T]) reserveForMethod(b *block[T], rows int) {
	switch l.method {
	case byBatch:
		if l.pulls {
			b.rates, b.squares = make([]kernel.Term[T], rows), make([]kernel.Term[T], rows)
		}
	case shrinkingAhead:
		b.pull.Rates = make([]kernel.PullRate[T], rows)
		fallthrough
	case lookingAhead:
		b.gram = kernel.Matrix[T]{Data: make([]T, (rows+l.group)*l.group), Rows: rows, Cols: l.group, Stride: l.group}
	case inOnePass:
		b.pull.Rates, b.overlaps = make([]kernel.PullRate[T], rows), make([]T, 2*rows)
	case byCrossProducts:
		b.crossProducts = newCrossProducts[T](rows/l.settings.Batch, l.settings.Batch, l.terms)
	}
}

func (l *laneSet[T]) packForMethod(b *block[T]) {
	switch l.method {
	case byBatch:
		if l.pulls {
			l.packRates(b)
		}
	case shrinkingAhead:
		l.packPullRates(b)
		l.packGram(b)
	case lookingAhead:
		l.packGram(b)
	case inOnePass:
		l.packPullRates(b)
		l.packCentres(b)
	case byCrossProducts:
		l.packCrossProducts(b)
	}
}

// ratesOf returns the rates of the rows that share a token.
func (l *laneSet[T]) ratesOf(b *block[T], token int) []float64 {
	per := l.rowsPerToken()
	return b.in.rate[token*per : min((token+1)*per, b.in.x.Rows)]
}

func (l *laneSet[T]) packRates(b *block[T]) {
	for i := range b.tokens {
		var sum float64
		for _, rate := range l.ratesOf(b, i) {
			sum += rate
		}
		b.rates[i] = kernel.Term[T]{Target: 1, Gain: T(sum)}
	}
	if v := &l.settings.Loss.Vector; v.ShrinkSquare != 0 {
		for i, rate := range b.in.rate[:b.in.x.Rows] {
			b.squares[i] = kernel.Term[T]{Shift: b.terms[i].Shift, Target: T(-v.Shrink / v.ShrinkSquare), Gain: T(-v.ShrinkSquare * rate)}
		}
	}
}

func (l *laneSet[T]) drawDisturbance(b *block[T]) {
	b.source.Seed(l.settings.Seed, uint64(b.in.firstStep))
	for i := range b.tokens {
		var sum, squares float64
		for _, rate := range l.ratesOf(b, i) {
			sum, squares = sum+rate, squares+rate*rate
		}
		// One draw stands for the weighted mean of its rows' draws.
		deviation := math.Sqrt(l.settings.Loss.Vector.Disturbance*squares) / sum
		for j, row := 0, b.disturbance.Row(i); j < len(row); j++ {
			row[j] = T(deviation * b.random.NormFloat64())
		}
	}
}

// paddedTerms is the width of a block's rows in whole vectors.
func (l *laneSet[T]) paddedTerms(b *block[T]) int { return min(b.x.Stride, (l.terms+15)&^15) }

func (l *laneSet[T]) packGram(b *block[T]) {
	cols := l.paddedTerms(b)
	for i := 1; i < min(l.group, b.in.x.Rows); i++ {
		// later holds row i of every group, and earlier holds row r.
		later := kernel.Matrix[T]{Data: b.x.Data[i*b.x.Stride:], Rows: (b.in.x.Rows - i + l.group - 1) / l.group, Cols: cols, Stride: l.group * b.x.Stride}
		earlier := later
		for r := range i {
			earlier.Data = b.x.Data[r*b.x.Stride:]
			l.ops.Dots(b.gram.Data[i*l.group+r:], l.group*l.group, later, earlier)
		}
	}
}

// gramOf returns the inner products among the rows from to to-1, which lie in one group.
func (b *block[T]) gramOf(from, to int) kernel.Matrix[T] {
	group := b.gram.Cols
	return kernel.Matrix[T]{Data: b.gram.Data[from*group+from%group:], Rows: to - from, Cols: to - from, Stride: group}
}
