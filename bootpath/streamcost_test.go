package bootpath_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// A visitSource hands out the rows of an experiment with three columns, from a table that it goes round.
type visitSource struct {
	rows  []bootpath.Row
	users []bootpath.ClusterKey
	next  int
}

func newVisitSource(model bootpath.Model, users int) *visitSource {
	v, r := new(visitSource), rand.New(rand.NewPCG(1, 2))
	for range 100_003 {
		x := []float64{float64(r.IntN(2)), r.NormFloat64(), r.Float64()}
		y := 0.1*x[0] + 0.5*x[1] + r.NormFloat64()
		if model == (models.Logistic{}) {
			y = converts(r, y-2)
		}
		v.rows = append(v.rows, bootpath.Row{X: x, Y: y})
	}
	for user := range users {
		v.users = append(v.users, bootpath.Key(user))
	}
	return v
}

func (v *visitSource) addTo(b *testing.B, s *bootpath.Stream, count int) {
	for row, user := v.next%len(v.rows), v.next%len(v.users); count > 0; count-- {
		visit := v.rows[row]
		visit.Cluster = v.users[user]
		if err := s.Add(visit); err != nil {
			b.Fatal(err)
		}
		if v.next, row, user = v.next+1, row+1, user+1; row == len(v.rows) {
			row = 0
		}
		if user == len(v.users) {
			user = 0
		}
	}
}

// BenchmarkLongStream measures a stream of three columns and clusters, after ten million rows.
func BenchmarkLongStream(b *testing.B) {
	for _, m := range []struct {
		name  string
		model bootpath.Model
	}{{"linear", models.Linear{}}, {"logistic", models.Logistic{}}, {"p95", models.Quantile{Tau: 0.95}}} {
		for _, users := range []int{1000, 5000, 8192, 16000, 1_000_000} {
			b.Run(fmt.Sprint(m.name, "/users=", users), func(b *testing.B) {
				visits := newVisitSource(m.model, users)
				before := float64(liveBytes())
				s := testkit.Must(bootpath.NewStream(m.model, 3, bootpath.Config{}))
				visits.addTo(b, s, 10_000_000)
				live := float64(liveBytes()) - before
				b.Run("Result", func(b *testing.B) {
					for b.Loop() {
						resultOf(b, s)
					}
					b.ReportMetric(live/1000, "kB-live")
				})
				b.Run("Add", func(b *testing.B) {
					b.ReportAllocs()
					visits.addTo(b, s, b.N)
				})
			})
		}
	}
}

// BenchmarkManyStreams holds 10,000 streams in one process, and gives them rows in turn, ten at a time.
func BenchmarkManyStreams(b *testing.B) {
	for _, rows := range []int{0, 100, 20_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			visits := newVisitSource(models.Logistic{}, 1000)
			before, streams := float64(liveBytes()), make([]*bootpath.Stream, 10_000)
			for b.Loop() {
				for i := range streams {
					streams[i] = testkit.Must(bootpath.NewStream(models.Logistic{}, 3, bootpath.Config{}))
				}
				for range rows / 10 {
					for _, s := range streams {
						visits.addTo(b, s, 10)
					}
				}
			}
			b.ReportMetric((float64(liveBytes())-before)/1000/float64(len(streams)), "kB/stream")
			runtime.KeepAlive(streams)
			runtime.KeepAlive(visits)
		})
	}
}

// BenchmarkShortDriftingStream is mostly the cost of moving from stage to stage.
func BenchmarkShortDriftingStream(b *testing.B) {
	for _, d := range drifts() {
		b.Run(d.name, func(b *testing.B) {
			rows := d.rows(1, 50_000, 0)
			for b.Loop() {
				resultOf(b, streamOf(b, d.model, rows, bootpath.Config{Threads: 1}))
			}
		})
	}
}
