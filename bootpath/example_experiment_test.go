package bootpath_test

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// A visit is one row of a shop's experiment.
type visit struct {
	user int
	// These belong to the user: the arm, the activity before the experiment, and whether the user was assigned in week 2.
	treated, pre, week2 float64
	// first is 1 in a user's first visit. latency is NaN if it was not recorded.
	first, converted, revenue, views, clicks, latency float64
}

// shopVisits simulates a ramp: a tenth of the users are treated in week 1, and half in week 2, which is
// also busier and slower. The treatment raises conversion by 20%, visits by 10% and so revenue
// per user by 32%, clicks per view by 10%, and latency by 15 ms.
func shopVisits(users int, seed uint64) (visits []visit) {
	r := rand.New(rand.NewPCG(seed, 0))
	count := func(mean float64) float64 { return distuv.Poisson{Lambda: mean, Src: r}.Rand() }
	chance := func(p float64) float64 { return math.Floor(p + r.Float64()) }
	for user := range users {
		v := visit{user: user, pre: 2*r.Float64() - 1, week2: float64(2 * user / users), first: 1}
		v.treated = chance(0.1 + 0.4*v.week2)
		keenness, network := math.Exp(0.5*v.pre+0.4*v.week2)*(0.5+r.Float64()), 20*r.Float64()
		for range 1 + int(count(2+0.3*v.treated)) {
			v.converted = chance(0.1 * keenness * (1 + 0.2*v.treated))
			v.revenue = v.converted * (20 + 20*r.ExpFloat64())
			v.views = 1 + count(3)
			v.clicks = count(0.2 * keenness * v.views * (1 + 0.1*v.treated))
			if v.latency = 80 + network + 30*v.week2 + 15*v.treated + 40*r.ExpFloat64(); chance(0.1) == 1 {
				v.latency = math.NaN()
			}
			visits, v.first = append(visits, v), 0
		}
	}
	return visits
}

// In a Poisson model, the treatment's coefficient is the logarithm of the ratio of the arms' means, whatever the outcome's law.
var visitMetrics = []bootpath.Metric{
	{Name: "users", Model: models.Poisson{}, Column: 0},
	{Name: "converted", Model: models.Poisson{}, Column: 1},
	{Name: "revenue", Model: models.Poisson{}, Column: 2},
	{Name: "views", Model: models.Poisson{}, Column: 3},
	{Name: "clicks", Model: models.Poisson{}, Column: 4},
	{Name: "p95", Model: models.Quantile{Tau: 0.95}, Column: 5, Optional: true},
}

var visitColumns = []string{"treated", "pre", "week2"}

func (v visit) row() bootpath.Row {
	return bootpath.Row{X: []float64{v.treated, v.pre, v.week2}, Cluster: bootpath.Key(v.user),
		Outcomes: []float64{v.first, v.converted, v.revenue, v.views, v.clicks, v.latency}}
}

// An effect is a function of the coefficients of all metrics.
type effect struct {
	name string
	of   func(theta []float64) float64
}

func shopEffects(all *bootpath.Result) []effect {
	treated := map[string]int{}
	for _, m := range visitMetrics {
		treated[m.Name] = slices.Index(all.Names, m.Name+":treated")
	}
	percent := func(logRatio float64) float64 { return 100 * math.Expm1(logRatio) }
	return []effect{
		{"conversion, %", func(theta []float64) float64 { return percent(theta[treated["converted"]]) }},
		{"revenue per user, %", func(theta []float64) float64 { return percent(theta[treated["revenue"]] - theta[treated["users"]]) }},
		{"clicks per view, %", func(theta []float64) float64 { return percent(theta[treated["clicks"]] - theta[treated["views"]]) }},
		{"p95 latency, ms", func(theta []float64) float64 { return theta[treated["p95"]] }},
	}
}

// This experiment is watched as it runs, with four effects, clustered by user. The column pre removes
// noise, and week2 keeps the ramp from passing off the difference between the weeks as an effect.
func Example_experiment() {
	s, err := bootpath.NewMetricStream(visitMetrics, len(visitColumns), bootpath.Config{Names: visitColumns, Horizon: 50_000})
	if err != nil {
		log.Fatal(err)
	}
	for i, v := range shopVisits(17_000, 1) {
		if err := s.Add(v.row()); err != nil {
			log.Fatal(err)
		}
		if (i+1)%25_000 == 0 {
			look(s)
		}
	}
	// Output:
	// After 25000 visits:
	// conversion, %: +29, from +9 to +51
	// revenue per user, %: +39, from +14 to +69
	// clicks per view, %: +10, from +2 to +18
	// p95 latency, ms: +19, from +6 to +33
	// After 50000 visits:
	// conversion, %: +24, from +15 to +34
	// revenue per user, %: +35, from +23 to +48
	// clicks per view, %: +9, from +5 to +13
	// p95 latency, ms: +18, from +11 to +25
}

func look(s *bootpath.MetricStream) {
	results, err := s.Results()
	if err != nil {
		log.Fatal(err)
	}
	all, err := results.Join()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("After", all.N, "visits:")
	for _, e := range shopEffects(all) {
		c, err := all.SequentialIntervalOf(e.of, 0.95)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %+.0f, from %+.0f to %+.0f\n", e.name, c.Estimate, c.Lower, c.Upper)
	}
}
