package sparse

import (
	"cmp"
	"context"
	"math"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

const (
	// defaultBatch is the number of rows in a batch for which the default step was worked out.
	defaultBatch = 50
	// No stable step multiplies the first loss by divergedLossFactor.
	divergedLossFactor = 1e6
	// defaultStepIterations of power iteration are cheap, since they read only Size columns.
	defaultStepIterations = 20
)

// A Method is the direction in which [Descend] steps before it thresholds.
type Method int

// The paper's method and its two baselines.
const (
	SVRG         Method = iota // a batch's gradient, corrected by a snapshot's: two passes an epoch
	FullGradient               // the gradient of all rows: one step, and one pass, an epoch
	Stochastic                 // a batch's gradient: one pass an epoch
)

// String returns the name that the paper uses.
func (m Method) String() string {
	return map[Method]string{SVRG: "SVRG-HT", FullGradient: "FG-HT", Stochastic: "SG-HT"}[m]
}

// A Schedule holds the settings of [Descend]. Size and Passes are required.
type Schedule struct {
	Method Method
	// Size is k, the number of coefficients that survive a step. Two or three
	// times the true number works best.
	Size int
	// Passes is the number of passes over the rows, rounded up to whole epochs.
	Passes int
	// Batch is the number of rows b in a batch: 50 by default, and all for FullGradient.
	Batch int
	// Step is by default 1/(lambda + 2k log(d/k)/b), or four times that for
	// logistic loss, where lambda is the top eigenvalue of the second moment of k
	// columns. That suits standardised columns only.
	Step float64

	Seed    uint64
	Backend string
	// Trace, if not nil, sees the coefficients after each epoch, and returns
	// whether to go on. It must not keep or change w.
	Trace func(passes int, w []float64) bool
}

// Descend runs hard-thresholded descent as published, from zero, and returns a
// coefficient for each column. It fits no intercept, standardises nothing and
// takes no weights. It is for studying the methods: on real data use [Select].
func Descend(ctx context.Context, model bootpath.Model, source bootpath.Source, s Schedule) ([]float64, error) {
	t, err := readTable(model, source, &Config{Fit: bootpath.Config{Backend: s.Backend}})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.check(t), t.checkFeatures()); err != nil {
		return nil, err
	}
	d := s.newDescent(t)
	steps, passesPerEpoch := d.batches(), 1
	if s.Method == SVRG {
		passesPerEpoch = 2
	}
	limit := divergedLossFactor * d.snapshot()
	for passes := passesPerEpoch; ; passes += passesPerEpoch {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if d.epoch(steps); !(d.snapshot() <= limit) {
			return nil, fault.Because(bootpath.ErrDiverged, "after %d passes with the step %.3g; standardise the columns or take a smaller Step", passes, d.step)
		}
		if s.Trace != nil && !s.Trace(passes, d.w) || passes >= s.Passes {
			return d.w, nil
		}
	}
}

func (s *Schedule) check(t *table) error {
	switch {
	case s.Method < SVRG || s.Method > Stochastic:
		return fault.Because(bootpath.ErrConfig, "unknown Method %d", int(s.Method))
	case s.Size < 1 || s.Size > t.x.Cols:
		return fault.Because(bootpath.ErrConfig, "Size is %d; it must be from 1 to the %d columns", s.Size, t.x.Cols)
	case s.Passes < 1:
		return fault.Because(bootpath.ErrConfig, "Passes is %d; it must be positive", s.Passes)
	case s.Batch < 0 || !(s.Step >= 0 && s.Step <= rows.Largest):
		return fault.Because(bootpath.ErrConfig, "Batch is %d and Step is %v; both must be finite and not negative", s.Batch, s.Step)
	case t.Weight != nil:
		return fault.Because(bootpath.ErrConfig, "Descend takes no weights; Select does")
	}
	return nil
}

func (s *Schedule) newDescent(t *table) *descent {
	n, features := t.x.Rows, t.x.Cols
	d := &descent{outcome: t.newOutcome(t.weighted()), x: t.x, method: s.Method, batch: min(n, cmp.Or(s.Batch, defaultBatch)),
		step: s.Step, random: newRandom(s.Seed, searchStream), threshold: thresholder{size: s.Size},
		w: make([]float64, features), u: make([]float64, n), snapshotStep: make([]float64, features)}
	if s.Method == FullGradient {
		d.batch = n
	}
	if d.step == 0 {
		d.step = defaultStep(t.ops, t.x, s.Size, d.batch)
		if t.logistic {
			d.step /= maxLogisticCurvature
		}
	}
	return d
}

func defaultStep(ops dense.Algebra, x matrix, size, batch int) float64 {
	lambda, _ := leadingEigen(ops, x.Columns(0, size), nil, defaultStepIterations, newRandom(0, searchStream))
	// The lower limits of 1 keep the step finite for columns of zeros, and stable when size is near the number of columns.
	batchNoise := 2 * float64(size) * max(1, math.Log(float64(x.Cols)/float64(size)))
	return 1 / (max(1, lambda) + batchNoise/float64(batch))
}
