package bootpath_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// A panel has two columns in unequal units that go with the effects of its factors.
type panel struct {
	bootpath.Rows
	factors []bootpath.Factor
	effects [][]float64
}

func newPanel(seed uint64, n int, isPoisson bool, levels ...int) panel {
	r := rand.New(rand.NewPCG(seed, 7))
	x := mat.NewDense(n, 2, nil)
	p := panel{Rows: bootpath.Rows{X: x, Y: make([]float64, n)}}
	for k, count := range levels {
		f, effects := bootpath.Factor{Name: "ghk"[k : k+1], Level: make([]int32, n)}, make([]float64, count)
		for level := range effects {
			effects[level] = r.NormFloat64() / 2
		}
		for i := range f.Level {
			if f.Level[i] = int32(r.IntN(count)); i < count {
				f.Level[i] = int32(i)
			}
			p.Y[i] += effects[f.Level[i]]
		}
		r.Shuffle(count, func(i, j int) {
			if k > 0 {
				f.Level[i], f.Level[j], p.Y[i], p.Y[j] = f.Level[j], f.Level[i], p.Y[i]+effects[f.Level[j]]-effects[f.Level[i]], p.Y[j]+effects[f.Level[i]]-effects[f.Level[j]]
			}
		})
		p.factors, p.effects = append(p.factors, f), append(p.effects, effects)
	}
	for i, u := range p.Y {
		first, second := u+r.NormFloat64(), r.NormFloat64()
		x.SetRow(i, []float64{first, 2000 + 100*second})
		if u += 0.3*first - 0.2*second; isPoisson {
			p.Y[i] = distuv.Poisson{Lambda: math.Exp(1.5 + u), Src: r}.Rand()
		} else {
			p.Y[i] = u + r.NormFloat64()*math.Exp(second/4)
		}
	}
	return p
}

func (p panel) clusteredBy(key func(i int) int) panel {
	p.Cluster = make([]bootpath.ClusterKey, len(p.Y))
	for i := range p.Cluster {
		p.Cluster[i] = bootpath.Key(key(i))
	}
	return p
}

// withDummies has the panel's columns last, so that those are dropped which the factors determine.
func (p panel) withDummies() bootpath.Rows {
	n, columns := p.X.Dims()
	first := 0
	for _, effects := range p.effects {
		first += len(effects) - 1
	}
	x, rows := mat.NewDense(n, first+columns, nil), p.Rows
	for i := range n {
		mat.Row(x.RawRowView(i)[first:], i, p.X)
		at := 0
		for k, f := range p.factors {
			if f.Level[i] > 0 {
				x.Set(i, at+int(f.Level[i])-1, 1)
			}
			at += len(p.effects[k]) - 1
		}
	}
	rows.X = x
	return rows
}

func (p panel) absorb(t testing.TB, model bootpath.Model, cfg bootpath.Config) *bootpath.Absorbed {
	t.Helper()
	a, err := bootpath.FitAbsorbed(context.Background(), model, p.Rows, p.factors, cfg)
	noError(t, err)
	return a
}

// wantSlopesOfDummies compares with the exact engine, whose own tests compare it with a naive CR2.
func (p panel) wantSlopesOfDummies(t *testing.T, model bootpath.Model) {
	t.Helper()
	want := fit(t, model, p.withDummies(), bootpath.Config{Paths: 10})
	eachBackend(t, bootpath.Config{}, func(t *testing.T, cfg bootpath.Config) {
		got := p.absorb(t, model, cfg)
		for j, name := range got.Names {
			k := len(want.SE) - len(got.SE) + j
			if slices.Contains(got.Dropped, j) != slices.Contains(want.Dropped, k) || got.Why[j] != want.Why[k] || got.N != want.N {
				t.Fatalf("%s: dropped %v, %q, %d rows; want %v, %q, %d", name, got.Dropped, got.Why[j], got.N, want.Dropped, want.Why[k], want.N)
			}
			if want.TermDF[k] == 0 {
				continue
			}
			shift, ratio := (got.Estimate[j]-want.Estimate[k])/want.SE[k], got.SE[j]/want.SE[k]
			critical := student(got.TermDF[j]).Quantile(0.975) / student(want.TermDF[k]).Quantile(0.975)
			// Each cluster has one factor where CR2 has a matrix. Both are unbiased, and differ by a third of their own noise.
			most := 0.03
			if p.Cluster != nil {
				most = max(most, 1/math.Sqrt(2*want.TermDF[k])/3)
			}
			if !testkit.Near(shift, 0, 1e-6) || !testkit.Near(ratio, 1, most) || !testkit.Near(critical, 1, most) {
				t.Errorf("%s is %.2g errors off, with %.3f times the error, and %.1f degrees of freedom for %.1f", name, shift, ratio, got.TermDF[j], want.TermDF[k])
			}
		}
	})
}

func TestAbsorbedSlopesAreThoseOfDummies(t *testing.T) {
	all := [][]int{{12, 60}, {100}, {50, 10, 4}}
	for _, levels := range all[:shortOr(1, len(all))] {
		for name, model := range map[string]bootpath.Model{"linear": models.Linear{}, "poisson": models.Poisson{}} {
			p := newPanel(1, 300, name == "poisson", levels...)
			weighted, r := p, rand.New(rand.NewPCG(2, 2))
			for range p.Y {
				weighted.Weight, weighted.Offset = append(weighted.Weight, 50*float64(r.IntN(10))), append(weighted.Offset, r.Float64()/4)
			}
			for kind, p := range map[string]panel{"plain": p, "weights and offsets": weighted,
				"nested": p.clusteredBy(func(i int) int { return int(p.factors[0].Level[i]) }), "crossed": weighted.clusteredBy(func(i int) int { return i % 40 })} {
				t.Run(fmt.Sprint(levels, "/", name, "/", kind), func(t *testing.T) { p.wantSlopesOfDummies(t, model) })
			}
		}
	}
}

func TestAbsorbingWithTwoWayClusters(t *testing.T) {
	p := newPanel(12, 600, false, 60, 10)
	p.SecondCluster = p.clusteredBy(func(i int) int { return i % 47 }).Cluster
	p = p.clusteredBy(func(i int) int { return int(p.factors[0].Level[i]) })
	p.wantSlopesOfDummies(t, models.Linear{})
	got := p.absorb(t, models.Linear{}, bootpath.Config{})
	_, err := got.Effects(t.Context())
	if wantError(t, err, bootpath.ErrConfig, "two-way"); got.Clusters != 60 || got.SecondClusters != 47 {
		t.Errorf("%d by %d clusters", got.Clusters, got.SecondClusters)
	}
}

// Each worker links two neighbouring firms, which is the design that conjugate gradients find hardest.
func TestAbsorbingAChainOfFirms(t *testing.T) {
	p := newPanel(13, 600, false, 150, 151)
	for i := range p.Y {
		p.factors[0].Level[i], p.factors[1].Level[i] = int32(i/4), int32(i/4+i%2)
	}
	p.wantSlopesOfDummies(t, models.Linear{})
}

func TestAbsorbingAwkwardColumns(t *testing.T) {
	base := newPanel(3, 320, false, 20, 8)
	unit, period := base.factors[0].Level, base.factors[1].Level
	with := func(p panel, value func(i int, x []float64) float64) panel {
		p.Rows = withColumn(p.Rows, value)
		return p
	}
	treated := func(units int32) panel {
		p := with(base, func(i int, _ []float64) float64 { return indicator(unit[i] < units && period[i] >= 4) })
		return p.clusteredBy(func(i int) int { return int(unit[i]) })
	}
	for name, p := range map[string]panel{
		"determined by the factors": with(base, func(i int, _ []float64) float64 { return 1e6 + float64(unit[i])/3 - float64(period[i]*period[i]) }),
		"and by another column":     with(base, func(i int, x []float64) float64 { return x[0]/7 + float64(period[i]) }),
		"one row":                   with(base, func(i int, _ []float64) float64 { return indicator(i == 100) }),
		"five treated units":        treated(5),
		"one treated unit":          treated(1),
	} {
		t.Run(name, func(t *testing.T) { p.wantSlopesOfDummies(t, models.Linear{}) })
	}
}

func TestAbsorbedPoissonLeavesOutTheZerosThatItFitsExactly(t *testing.T) {
	p := newPanel(4, 300, true, 30, 5)
	for i, level := range p.factors[0].Level {
		if level == 3 || i%50 == 0 {
			p.Y[i] = 0
		}
	}
	p.Rows = withColumn(p.Rows, func(i int, _ []float64) float64 { return indicator(i%50 == 0) })
	p.wantSlopesOfDummies(t, models.Poisson{})
	got := p.absorb(t, models.Poisson{}, bootpath.Config{})
	effects := testkit.Must(got.Effects(t.Context()))[0]
	if !slices.Equal(got.Separated, []int{2}) || !slices.Equal(effects.Separated, []int{3}) || effects.Why[4] != "" {
		t.Errorf("separated are the slopes %v and the effects %v", got.Separated, effects.Separated)
	}
}

func TestEffectsContrastAsDummiesDo(t *testing.T) {
	for name, model := range map[string]bootpath.Model{"linear": models.Linear{}, "poisson": models.Poisson{}} {
		plain := newPanel(5, 600, name == "poisson", 8, 100)
		for kind, p := range map[string]panel{"rows": plain, "clusters": plain.clusteredBy(func(i int) int { return int(plain.factors[1].Level[i]) })} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				want := fit(t, model, p.withDummies(), bootpath.Config{Paths: 10})
				eachBackend(t, bootpath.Config{Paths: shortOr(1000, 4000)}, func(t *testing.T, cfg bootpath.Config) {
					all := testkit.Must(p.absorb(t, model, cfg).Effects(t.Context()))
					contrasts := mat.NewDense(7, 8, nil)
					for j := range 7 {
						contrasts.Set(j, 0, -1)
						contrasts.Set(j, j+1, 1)
					}
					got, mean := testkit.Must(all[0].Combine(make([]string, 7), contrasts)), 0.0
					for j, se := range want.SE[1:8] {
						// The replicates' own error is 1 or 2%, and that of the rows' leverages as much again.
						if !testkit.Near(got.Estimate[j], want.Estimate[1+j], 1e-6*se) || !testkit.Near(got.SE[j]/se, 1, 0.08) {
							t.Errorf("level %d has %v ± %v, want %v ± %v", j+1, got.Estimate[j], got.SE[j], want.Estimate[1+j], se)
						}
					}
					for _, level := range p.factors[0].Level {
						mean += all[0].Estimate[level]
					}
					if !testkit.Near(mean, 0, rounding) || all[0].Names[2] != "g=2" {
						t.Errorf("the effects %q add up to %v", all[0].Names, mean)
					}
					if kind == "clusters" && all[1].DF != 0 {
						t.Error("an effect that lies in one cluster has an interval")
					}
				})
			})
		}
	}
}

func TestAsColumnsIsTheFitOfDummies(t *testing.T) {
	for name, model := range map[string]bootpath.Model{"linear": models.Linear{}, "poisson": models.Poisson{}} {
		p := newPanel(11, 400, name == "poisson", 20)
		p.factors[0].Level[399], p.effects[0] = 20, append(p.effects[0], 0) // a level of one row
		p.Y[399] = 3
		want := fit(t, model, p.withDummies(), bootpath.Config{Paths: 10})
		eachBackend(t, bootpath.Config{Paths: shortOr(1000, 4000)}, func(t *testing.T, cfg bootpath.Config) {
			got := testkit.Must(p.absorb(t, model, cfg).AsColumns(t.Context()))
			if !slices.Equal(got.Why, want.Why) || !slices.Equal(got.Names[20:], []string{"g=20", "x1", "x2"}) {
				t.Fatalf("got %q, for %q", got.Why, got.Names)
			}
			// The replicates' own error is 1 or 2%, and the degrees of freedom know nothing of heavy tails.
			if gaps := gapsBetween(got, want); !(gaps.estimate < 1e-6 && gaps.se < 0.08 && gaps.critical < 0.1) {
				t.Errorf("%s: the gaps are %+v", name, gaps)
			}
		})
	}
	_, err := newPanel(11, 40, false, 4, 3).absorb(t, models.Linear{}, bootpath.Config{}).AsColumns(t.Context())
	wantError(t, err, bootpath.ErrConfig, "one factor")
}

func TestEffectsThatTheRowsCannotShow(t *testing.T) {
	// Firms 0 and 1 share their workers, as do 2 and 3. Firm 4 has one row of worker 0, 5 has its own worker, and 6 has no rows.
	p := newPanel(6, 403, false, 40, 4)
	worker, firm := p.factors[0].Level, p.factors[1].Level
	for i := range 400 {
		firm[i] = worker[i]/20*2 + int32(i/40%2)
	}
	copy(worker[400:], []int32{0, 40, 40})
	copy(firm[400:], []int32{4, 5, 5})
	p.factors[1].Levels = []string{"a", "b", "c", "d", "e", "f", "g"}
	firms := testkit.Must(p.absorb(t, models.Linear{}, bootpath.Config{}).Effects(t.Context()))[1]
	if firms.Why[0]+firms.Why[2] != "" || firms.Why[4] == "" || firms.Why[5] == "" || !slices.Equal(firms.Dropped, []int{6}) || firms.Names[6] != "h=g" {
		t.Errorf("got %q for %q, and dropped %v", firms.Why, firms.Names, firms.Dropped)
	}
	_, err := firms.Interval([]float64{1, -1, -1, 1, 0, 0, 0}, bootpath.Normal, 0.95)
	noError(t, err)
	_, err = firms.Interval([]float64{1, 0, -1, 0, 0, 0, 0}, bootpath.Normal, 0.95)
	wantError(t, err, bootpath.ErrNoInterval, "no chain of rows")
	_, err = firms.Ranks(0.95)
	wantError(t, err, bootpath.ErrNoInterval, "2 groups")

	// A region is a set of firms.
	p = newPanel(7, 400, false, 40, 6)
	region := bootpath.Factor{Name: "region"}
	for _, firm := range p.factors[1].Level {
		region.Level = append(region.Level, firm/3)
	}
	p.factors = append(p.factors, region)
	all := testkit.Must(p.absorb(t, models.Linear{}, bootpath.Config{}).Effects(t.Context()))
	if all[0].Why[0] != "" || all[1].DF+all[2].DF != 0 {
		t.Errorf("got %q, %q and %q", all[0].Why[0], all[1].Why, all[2].Why)
	}
	_, err = all[1].Interval([]float64{1, -1, 0, 0, 0, 0}, bootpath.Normal, 0.95)
	noError(t, err)
	_, err = all[1].Interval([]float64{1, 0, 0, -1, 0, 0}, bootpath.Normal, 0.95)
	wantError(t, err, bootpath.ErrNoInterval, "another factor")
}

func TestRanksHoldTheTrueOnes(t *testing.T) {
	p := newPanel(8, 6000, false, 20)
	p.X = p.X.(*mat.Dense).Slice(0, len(p.Y), 0, 1)
	ranks := testkit.Must(testkit.Must(p.absorb(t, models.Linear{}, bootpath.Config{}).Effects(t.Context()))[0].Ranks(0.95))
	for level, r := range ranks {
		truth := 1 + floats.Count(func(e float64) bool { return e < p.effects[0][level] }, p.effects[0])
		if min(truth, r.Estimate) < r.Lower || max(truth, r.Estimate) > r.Upper || r.Upper-r.Lower > 15 {
			t.Errorf("level %d has the rank %+v, and truly %d", level, r, truth)
		}
	}
}

func TestAbsorbingWithoutColumns(t *testing.T) {
	rows := bootpath.Rows{Y: []float64{1, 3, 10, 14, 12}}
	got := testkit.Must(bootpath.FitAbsorbed(t.Context(), models.Linear{}, rows, []bootpath.Factor{{Level: []int32{0, 0, 1, 1, 1}}}, bootpath.Config{}))
	effects := testkit.Must(got.Effects(t.Context()))[0]
	if wantNear(t, "effects", effects.Estimate, []float64{-6, 4}, rounding); len(got.Names) != 0 || got.String() == "" {
		t.Errorf("got %v", got)
	}
	if len(testkit.Must(got.Intervals(bootpath.Simultaneous, 0.95))) > 0 || !got.Covariance().IsEmpty() || !got.Replicates().IsEmpty() {
		t.Error("no column has something")
	}
}

func TestAbsorbedReplicatesHaveTheCovariance(t *testing.T) {
	got := newPanel(9, 300, false, 50).absorb(t, models.Linear{}, bootpath.Config{Paths: 5000})
	for j, se := range got.SE {
		deviations := mat.Col(nil, j, got.Replicates())
		floats.AddConst(-got.Estimate[j], deviations)
		if own := floats.Norm(deviations, 2) / math.Sqrt(5000); !testkit.Near(own/se, 1, 0.04) || !testkit.Near(got.Covariance().At(j, j)/(se*se), 1, rounding) {
			t.Errorf("slope %d has the error %v, and its replicates %v", j, se, own)
		}
	}
}

func TestAbsorbedFitsThatAreRefused(t *testing.T) {
	p := newPanel(10, 50, true, 5, 3)
	refusal := func(model bootpath.Model, rows bootpath.Rows, factors ...bootpath.Factor) error {
		_, err := bootpath.FitAbsorbed(t.Context(), model, rows, factors, bootpath.Config{})
		return err
	}
	wantError(t, refusal(models.Logistic{}, p.Rows, p.factors...), bootpath.ErrConfig, "bias")
	for _, model := range []bootpath.Model{models.Quantile{}, models.Huber{}, models.Mixture{}, models.Ridge{Model: models.Linear{}, Lambda: 1}} {
		wantError(t, refusal(model, p.Rows, p.factors...), bootpath.ErrConfig, "cannot absorb")
	}
	wantError(t, refusal(models.Linear{}, p.Rows), bootpath.ErrConfig, "no factor")
	wantError(t, refusal(models.Linear{}, p.Rows, bootpath.Factor{Name: "firm", Level: []int32{0}}), bootpath.ErrShape, "firm", "1 elements")
	wantError(t, refusal(models.Linear{}, p.Rows, bootpath.Factor{Name: "firm", Level: p.factors[0].Level, Levels: []string{"a"}}), bootpath.ErrShape, "row 1, column firm is 1")
	wantError(t, refusal(models.Linear{}, p.clusteredBy(func(int) int { return 1 }).Rows, p.factors...), bootpath.ErrTooFewClusters)
	wantError(t, refusal(models.Poisson{}, bootpath.Rows{X: p.X, Y: make([]float64, 50)}, p.factors...), bootpath.ErrSeparated, "zero")
	wantError(t, refusal(models.Linear{}, bootpath.Rows{X: p.X, Y: p.Y, Weight: make([]float64, 50)}, p.factors...), bootpath.ErrTooFewRows)
	_, err := bootpath.FitAbsorbed(t.Context(), models.Linear{}, p.Rows, p.factors, bootpath.Config{Engine: bootpath.SGDEngine})
	wantError(t, err, bootpath.ErrConfig, "SGD")

	fitted := p.absorb(t, models.Poisson{}, bootpath.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = fitted.Effects(ctx)
	wantError(t, err, context.Canceled)
	p.Y[7] = math.NaN()
	wantError(t, refusal(models.Linear{}, p.Rows, p.factors...), bootpath.ErrNotFinite, "row 7")
}
