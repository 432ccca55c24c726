package absorb

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// randomLanes regresses normal draws on the whole model, a batch of lanes at a time.
type randomLanes struct {
	*Fit
	projection *projection
	width      int
	// slopes holds the last batch's, with a row for each lane of z.
	slopes dense.Matrix

	source *rand.Rand
	// A key's draws are a row of the table, with a sign. That costs far less than fresh ones, and leaves keys uncorrelated.
	table dense.Matrix
	keys  int
	salt  uint64
}

// Each use of random lanes has its own stream.
const slopesStream, effectsStream = 1, 2

func (f *Fit) newRandomLanes(stream uint64) *randomLanes {
	// A large table needs few lanes, and a wide batch spreads the cost of each call over more.
	const narrowest, widest, cells = 16, 128, 1 << 23
	const tableRows = 1 << 12
	width := narrowest
	for width < widest && 2*width*f.rows() <= cells {
		width *= 2
	}
	return &randomLanes{Fit: f, projection: f.newProjection(width), width: width, slopes: dense.New(f.z.Cols, width),
		source: rand.New(rand.NewPCG(f.seed, stream)), table: dense.New(min(tableRows, f.rows()), width)}
}

// drawn returns the draws of a key, and the sign by which they count.
func (r *randomLanes) drawn(key int32) ([]float64, float64) {
	if r.keys <= r.table.Rows {
		return r.table.Row(int(key)), 1
	}
	hash := rows.Scramble(r.salt + uint64(key))
	return r.table.Row(int(uint64(uint32(hash)) * uint64(r.table.Rows) >> 32)), float64(int(hash>>63)*2 - 1)
}

// next regresses a batch in which each row has its size times the draws of its key. Without keys, each row is its own.
func (r *randomLanes) next(ctx context.Context, size []float64, keyOf []int32, keys int) error {
	if r.keys, r.salt = keys, r.source.Uint64(); keyOf == nil {
		r.keys = r.rows()
	}
	for i := range min(r.keys, r.table.Rows) {
		for lane := range r.table.Cols {
			r.table.Row(i)[lane] = r.source.NormFloat64()
		}
	}
	g, weighted, products, lanes := r.ops, dense.New(blockRows, r.z.Cols), dense.New(r.z.Cols, r.width), dense.New(blockRows, r.width)
	// The columns in z are orthogonal to the factors, so their slopes can be taken before those are out.
	_, err := r.projection.solve(ctx, randomTolerance, func(from, to int) dense.Matrix {
		for i := from; i < to; i++ {
			key := int32(i)
			if keyOf != nil {
				key = keyOf[i]
			}
			draws, sign := r.drawn(key)
			floats.ScaleTo(lanes.Row(i-from), sign*size[i], draws)
		}
		g.Scale(weighted.Slice(0, to-from), r.weight[from:to], r.z.Slice(from, to))
		g.AddOuter(products, weighted.Slice(0, to-from), lanes.Slice(0, to-from))
		return lanes.Slice(0, to-from)
	})
	g.Project(r.slopes, dense.Resized(r.inverse, r.z.Cols, r.z.Cols), products)
	return err
}

// split sets the left half of parts to minus what the model fits of some rows' last draws, and the right half to what it leaves. z holds those rows.
func (r *randomLanes) split(parts, z dense.Matrix, rows []int32, size []float64) {
	r.ops.Project(parts.Columns(0, r.width), z, dense.Scaled(-1, r.slopes))
	r.projection.subtractEffects(parts.Columns(0, r.width), rows)
	for k, i := range rows {
		both := parts.Row(k)
		draws, sign := r.drawn(i)
		floats.AddScaledTo(both[r.width:], both[:r.width], sign*size[i], draws)
	}
}

// addLeverages adds the squares of both halves of each row of parts to its leverage. squares is scratch space, twice as long.
func (r *randomLanes) addLeverages(to []leverage, parts dense.Matrix, squares []float64) {
	for half := range 2 {
		m := parts.Columns(half*r.width, (half+1)*r.width)
		r.ops.Dots(squares[half:], 2, m, m)
	}
	for k := range to {
		to[k].fitted, to[k].left = to[k].fitted+squares[2*k], to[k].left+squares[2*k+1]
	}
}

// evenSizes gives the rows errors that are alike once they are weighted.
func (f *Fit) evenSizes() []float64 {
	sizes := make([]float64, f.rows())
	f.ops.Sqrt(sizes, f.weight)
	for i, root := range sizes {
		sizes[i] = 1 / root
	}
	return sizes
}

// A leverage adds up, over lanes of even draws, the squares of what the model fits of some score, and of what it leaves.
type leverage struct{ fitted, left float64 }

// hasResidual is false for a score that the fit follows wholly, as far as the solve's tolerance can tell.
func (l leverage) hasResidual() bool {
	const leastLeft = 1e-3
	return l.left > leastLeft*l.fitted
}

// inflation estimates 1/(1-h) without bias. The two sums are independent and chi-squared.
func (l leverage) inflation(lanes int) float64 {
	return 1 + l.fitted/l.left*float64(lanes-2)/float64(lanes)
}

// maxHiddenShare is the share of an estimate's squared length that may lie where no residual is, as on the exact engine.
const maxHiddenShare = 0.1

// lanesFor returns the number of lanes that brings a standard error's random error under half a percent, within limits.
// concentration is the sum of the squared shares that each unit's correction has in the variance.
func lanesFor(concentration float64) int {
	const aim, most = 0.005, 1024
	return int(math.Min(most, concentration/(aim*aim)))
}
