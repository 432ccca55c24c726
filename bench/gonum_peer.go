package bench

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// gonumThroughput times the loop that a user would write on gonum's BLAS, in
// float64 with two-point multipliers. The batch must divide the pool.
func gonumThroughput(l Load) (float64, error) {
	p, err := newProblem(l.Model, poolRows, l.D)
	if err != nil {
		return 0, err
	}
	paths, random := l.Paths+1, rand.NewPCG(1, 2)
	theta, u := mat.NewDense(l.D, paths, nil).RawMatrix(), mat.NewDense(l.Batch, paths, nil).RawMatrix()
	for j, t := range p.truth {
		floats.AddConst(t, theta.Data[j*paths:(j+1)*paths])
	}
	sum := make([]float64, len(theta.Data))
	steps, start := 0, cpuSeconds()
	for began := wallSeconds(); steps%16 != 0 || steps == 0 || wallSeconds()-began < l.Seconds; steps++ {
		from := steps * l.Batch % poolRows
		x := blas64.General{Rows: l.Batch, Cols: l.D, Stride: l.D, Data: p.x.RawMatrix().Data[from*l.D:]}
		rate := -2 * stepC * math.Pow(float64(steps+1), -stepAlpha) / float64(l.Batch)
		blas64.Gemm(blas.NoTrans, blas.NoTrans, 1, x, theta, 0, u)
		for i := range l.Batch {
			var bits uint64
			for b, row := 0, u.Data[i*paths:(i+1)*paths]; b < paths; b++ {
				if b%64 == 0 {
					bits = random.Uint64()
				}
				if l.Model == "logistic" {
					row[b] = sigmoid(row[b])
				}
				row[b] = (row[b] - p.y[from+i]) * float64(bits>>(b%64)&1)
			}
		}
		blas64.Gemm(blas.Trans, blas.NoTrans, rate, x, u, 1, theta)
		floats.Add(sum, theta.Data)
	}
	return float64(steps) * float64(l.Batch*paths) / (cpuSeconds() - start), nil
}
