package bootpath_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// A failure makes a user's function panic, or exit its goroutine, from a chosen call on.
type failure struct {
	exits     bool
	callsLeft atomic.Int64
}

const neverFails = 1 << 62

func (f *failure) call() {
	switch {
	case f.callsLeft.Add(-1) >= 0:
	case f.exits:
		runtime.Goexit()
	default:
		panic(f)
	}
}

// wantReaches requires the failure to end the goroutine that calls action, once that many calls have passed.
func (f *failure) wantReaches(t *testing.T, calls int64, action func() error) {
	t.Helper()
	f.callsLeft.Store(calls)
	defer f.callsLeft.Store(neverFails)
	var value any
	var err error
	returned, done := false, make(chan struct{})
	go func() {
		defer close(done)
		defer func() { value = recover() }()
		err = action()
		returned = true
	}()
	if <-done; returned || f.exits && value != nil || !f.exits && value != any(f) {
		t.Fatalf("returned is %t, with the error %v and the panic value %v", returned, err, value)
	}
}

// failingFeatures is enough columns for an automatic stream to use its threads.
const failingFeatures = 8

func (f *failure) losses() []bootpath.Loss {
	return []bootpath.Loss{
		{Name: "Score", Score: func(u []float64, y float64) { f.call(); floats.AddConst(-y, u) }},
		{Name: "Gradient", Params: []string{"a", "b", "c", "d", "e", "f", "g", "h"},
			Gradient: func(g, theta, x []float64, y float64) { f.call(); floats.ScaleTo(g, floats.Dot(theta, x)-y, x) }},
	}
}

type panickingSource struct {
	bootpath.Rows
	failure *failure
}

func (s panickingSource) ReadRows(dst *bootpath.Rows, from, to int) error {
	s.failure.call()
	return s.Rows.ReadRows(dst, from, to)
}

func rowsForFailures(n int) bootpath.Rows {
	r, x, y := rand.New(rand.NewPCG(1, 2)), mat.NewDense(n, failingFeatures, nil), make([]float64, n)
	for i := range y {
		for j := range failingFeatures {
			x.Set(i, j, r.NormFloat64())
		}
		y[i] = x.At(i, 0) + r.NormFloat64()
	}
	return bootpath.Rows{X: x, Y: y}
}

// eachFailure runs test for both ways to fail, in both modes, with one thread and several. No goroutine may outlast it.
func eachFailure(t *testing.T, test func(*testing.T, *failure, bootpath.Config)) {
	before := runtime.NumGoroutine()
	for _, exits := range []bool{false, true} {
		for _, manual := range []*bootpath.SGD{nil, {C: 0.02, Alpha: 0.6}} {
			for _, threads := range []int{1, 4} {
				t.Run(fmt.Sprintf("exits=%t,manual=%t,threads=%d", exits, manual != nil, threads), func(t *testing.T) {
					f := &failure{exits: exits}
					f.callsLeft.Store(neverFails)
					test(t, f, bootpath.Config{Paths: 64, Warmup: 512, Manual: manual, Threads: threads})
				})
			}
		}
	}
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines are left of %d", runtime.NumGoroutine(), before)
		}
	}
}

func TestAPanicReachesTheCallerOfFitAndOfShards(t *testing.T) {
	rows := rowsForFailures(40000)
	eachFailure(t, func(t *testing.T, f *failure, cfg bootpath.Config) {
		// A failure late in the calls comes in a pass over all rows, when every worker is busy.
		check := func(action func() error) {
			t.Helper()
			noError(t, action())
			f.wantReaches(t, (neverFails-f.callsLeft.Load())*3/4, action)
		}
		checkAll := func(model bootpath.Model, source bootpath.Source, cfg bootpath.Config) {
			t.Helper()
			if check(func() error { return second(bootpath.Fit(t.Context(), model, source, cfg)) }); cfg.Manual != nil {
				return
			}
			warm := testkit.Must(bootpath.NewWarmStart(t.Context(), model, span(rows, 0, 500), cfg))
			f.callsLeft.Store(neverFails)
			check(func() error { return second(bootpath.NewWarmStart(t.Context(), model, source, cfg)) })
			check(func() error { return second(warm.Summarize(t.Context(), 1, source)) })
		}
		for _, loss := range f.losses() {
			if cfg.Manual != nil {
				checkAll(loss, span(rows, 0, 2000), cfg)
			} else {
				checkAll(loss, rows, cfg)
			}
		}
		checkAll(linear.model, panickingSource{rows, f}, cfg)
		cfg.Progress = func(string, int, int) { f.call() }
		f.wantReaches(t, 1, func() error { return second(bootpath.Fit(t.Context(), linear.model, rows, cfg)) })
	})
}

func TestAStreamRefusesEveryCallAfterAPanic(t *testing.T) {
	const before = 1024
	rows := rowsForFailures(20000)
	addAll := func(s *bootpath.Stream) (err error) {
		for i := 0; i < len(rows.Y) && err == nil; i++ {
			err = s.Add(rowOf(rows, i))
		}
		return err
	}
	eachFailure(t, func(t *testing.T, f *failure, cfg bootpath.Config) {
		actions := []func(*bootpath.Stream) error{addAll, func(s *bootpath.Stream) error { return s.Update(rows) }}
		if cfg.Threads > 1 {
			// Threads make whole blocks wait, and these calls hand them to the engine.
			actions = append(actions, func(s *bootpath.Stream) error { return second(s.Result()) },
				func(s *bootpath.Stream) error { return second(s.MarshalBinary()) })
		}
		for _, loss := range f.losses() {
			for _, action := range actions {
				s := streamOf(t, loss, span(rows, 0, before), cfg)
				saved := testkit.Must(s.MarshalBinary())
				noError(t, s.Update(span(rows, before, 2*before)))
				f.wantReaches(t, 100, func() error { return action(s) })
				for _, err := range []error{s.Add(rowOf(rows, 0)), s.Update(rows), second(s.Result()), second(s.MarshalBinary())} {
					wantError(t, err, bootpath.ErrPanicked)
				}
				noError(t, s.UnmarshalBinary(saved))
				noError(t, s.Update(span(rows, before, 2*before)))
				wantSameBits(t, resultOf(t, s), resultOf(t, streamOf(t, loss, span(rows, 0, 2*before), cfg)))
			}
		}
	})
}

func TestAPanicInTheCopyOfResultLeavesTheStreamAsItWas(t *testing.T) {
	rows := rowsForFailures(1100) // some rows do not fill a block, so that manual mode has work left
	eachFailure(t, func(t *testing.T, f *failure, cfg bootpath.Config) {
		for _, loss := range f.losses() {
			s := streamOf(t, loss, rows, cfg)
			want, saved := resultOf(t, s), testkit.Must(s.MarshalBinary())
			f.wantReaches(t, 10, func() error { return second(s.Result()) })
			if wantSameBits(t, resultOf(t, s), want); !bytes.Equal(testkit.Must(s.MarshalBinary()), saved) {
				t.Errorf("%s: the checkpoint changed", loss.Name)
			}
		}
	})
}
