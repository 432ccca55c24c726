// Package sparsestudy measures package sparse on simulated problems: its speed
// and accuracy, the convergence of its methods, and the coverage of its intervals.
package sparsestudy

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// maxCells limits a problem's rows times columns: 8 GB.
const maxCells = 1 << 30

// A Problem has N standard normal rows of D columns, of which K matter. Their
// coefficients have random signs and sizes from 0.5 to 2, or to 1 for a
// logistic outcome. A linear outcome has standard normal noise.
type Problem struct {
	N, D, K int
	// C is the correlation of any two columns or, with Chain, of neighbours in an AR(1) sequence.
	C     float64
	Chain bool

	Logistic  bool
	Noiseless bool
	// Uniform draws the coefficients from (-2, 2), as the SVRG-HT paper does.
	Uniform bool
}

// A Sample is one draw of a Problem.
type Sample struct {
	bootpath.Rows
	// Truth has a coefficient for each column.
	Truth []float64
}

// Model returns the model that generates the outcome.
func (p Problem) Model() bootpath.Model {
	if p.Logistic {
		return models.Logistic{}
	}
	return models.Linear{}
}

func (p Problem) check() error {
	if p.N < 1 || p.D < 1 || p.N > maxCells/p.D || p.K < 0 || p.K > p.D || !(p.C >= 0 && p.C < 1) {
		return fmt.Errorf("%w: n=%d, d=%d, k=%d, c=%v: need positive n and d with a product of at most %d, 0 <= k <= d and 0 <= c < 1",
			bootpath.ErrConfig, p.N, p.D, p.K, p.C, maxCells)
	}
	return nil
}

// Draw returns the sample with the given seed. It panics if the sizes are impossible.
func (p Problem) Draw(seed uint64) Sample {
	s := p.newSample()
	p.redraw(s, seed)
	return s
}

func (p Problem) newSample() Sample {
	return Sample{bootpath.Rows{X: mat.NewDense(p.N, p.D, nil), Y: make([]float64, p.N)}, make([]float64, p.D)}
}

// redraw reuses a sample's memory.
func (p Problem) redraw(s Sample, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	low, high := 0.5, 2.0
	if p.Uniform {
		low = 0
	} else if p.Logistic {
		high = 1
	}
	clear(s.Truth)
	for _, j := range random.Perm(p.D)[:p.K] {
		s.Truth[j] = (low + (high-low)*random.Float64()) * float64(2*random.IntN(2)-1)
	}
	for i := range s.Y {
		row := s.X.(*mat.Dense).RawRowView(i)
		p.drawRow(row, random)
		s.Y[i] = floats.Dot(row, s.Truth)
		switch {
		case p.Logistic && random.Float64() < sigmoid(s.Y[i]):
			s.Y[i] = 1
		case p.Logistic:
			s.Y[i] = 0
		case !p.Noiseless:
			s.Y[i] += random.NormFloat64()
		}
	}
}

func (p Problem) drawRow(row []float64, random *rand.Rand) {
	shared, carry, own := random.NormFloat64(), math.Sqrt(p.C), math.Sqrt(1-p.C)
	if p.Chain {
		carry, own = p.C, math.Sqrt(1-p.C*p.C)
	}
	for j := range row {
		row[j] = carry*shared + own*random.NormFloat64()
		if p.Chain {
			shared = row[j]
		}
	}
}

func sigmoid(u float64) float64 { return 1 / (1 + math.Exp(-u)) }
