package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// reportWork gives updates a second, and billions of multiply-adds a second, which compares sizes.
func reportWork(b *testing.B, rows, d, paths int) {
	updates := float64(b.N) * float64(rows) * float64(paths+1) / b.Elapsed().Seconds()
	b.ReportMetric(updates, "updates/s")
	b.ReportMetric(updates*float64(2*d)/1e9, "GMA/s")
	b.ReportAllocs()
}

// reportRows gives the time for each row. The exact engine makes no updates.
func reportRows(b *testing.B, rows int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(rows), "ns/row")
	b.ReportAllocs()
}

func benchmarkLoad(b *testing.B, name string, l Load) {
	b.Run(name, func(b *testing.B) {
		r := testkit.Must(l.start())
		for b.Loop() {
			if err := r.feed(); err != nil {
				b.Fatal(err)
			}
		}
		reportWork(b, partRows, l.D, l.Paths)
	})
}

func BenchmarkBackends(b *testing.B) {
	for _, backend := range kernel.Available() {
		for _, l := range (Comparison{}).grid([]int{10, 100}, 1, 16) {
			l.Backend = backend.Name()
			benchmarkLoad(b, fmt.Sprintf("%s/%s/d=%d/batch=%d", l.Backend, l.Model, l.D, l.Batch), l)
		}
	}
}

var usual = Load{Model: "logistic", D: 20, Paths: 1000, Batch: 16, Threads: 1}

// BenchmarkWidth changes one thing at a time from the usual load.
func BenchmarkWidth(b *testing.B) {
	vary := func(name string, value any, change func(*Load)) {
		l := usual
		change(&l)
		benchmarkLoad(b, fmt.Sprint(name, "=", value), l)
	}
	for _, m := range timedModels {
		vary("model", m.name, func(l *Load) { l.Model = m.name })
		vary("one-row-model", m.name, func(l *Load) { l.Model, l.Batch = m.name, 1 })
	}
	for law := bootpath.TwoPoint; law <= bootpath.Poisson; law++ {
		vary("multiplier", law, func(l *Load) { l.Weights = law })
	}
	for _, d := range []int{1, 3, 7, 33, 257, 2000} {
		vary("d", d, func(l *Load) { l.D = d })
	}
	for _, paths := range []int{1, 65, 10000} {
		vary("paths", paths, func(l *Load) { l.Paths = paths })
	}
	for _, batch := range []int{2, 5, 100} {
		vary("batch", batch, func(l *Load) { l.Batch = batch })
	}
}

// BenchmarkCalls times the other ways into an automatic stream, and out of it.
func BenchmarkCalls(b *testing.B) {
	l := usual
	l.Method, l.Batch = "auto", 0
	r := testkit.Must(l.start())
	singles := make([]bootpath.Rows, poolRows)
	for i := range singles {
		singles[i] = r.rows(i, i+1)
	}
	marked := r.rows(0, poolRows)
	for i := range poolRows {
		marked.Weight, marked.Cluster = append(marked.Weight, float64(1+i%3)), append(marked.Cluster, bootpath.Key(i%5000))
	}
	clustered := testkit.Must(bootpath.NewStream(r.model, l.D, bootpath.Config{Threads: 1, Warmup: poolRows}))
	if err := clustered.Update(marked); err != nil {
		b.Fatal(err)
	}
	stored := testkit.Must(r.stream.MarshalBinary())
	for _, c := range []struct {
		name string
		rows int
		call func(i int) error
	}{
		{"Result", 0, func(int) error { _, err := r.stream.Result(); return err }},
		{"Marshal", 0, func(int) error { _, err := r.stream.MarshalBinary(); return err }},
		{"Unmarshal", 0, func(int) error { return r.stream.UnmarshalBinary(stored) }},
		{"Update", partRows, func(int) error { return r.feed() }},
		{"UpdateOneRow", 1, func(i int) error { return r.stream.Update(singles[i]) }},
		{"Add", 1, func(i int) error { return r.stream.Add(bootpath.Row{X: r.x.RawRowView(i), Y: r.y[i]}) }},
		{"ClustersAndWeights", poolRows, func(int) error { return clustered.Update(marked) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if err := c.call(i % poolRows); err != nil {
					b.Fatal(err)
				}
			}
			if c.rows > 0 {
				reportRows(b, c.rows)
			}
		})
	}
}

func benchmarkTable(b *testing.B, t Table, threads int, stream bool) {
	b.Run(fmt.Sprintf("%s/n=%d/d=%d/clusters=%d", t.Model, t.N, t.D, t.Clusters), func(b *testing.B) {
		rows := testkit.Must(t.generate())
		for b.Loop() {
			testkit.Must(rows.fit(b.Context(), threads, stream))
		}
		reportRows(b, t.N)
	})
}

func BenchmarkFit(b *testing.B) {
	for _, m := range append(slices.Clip(timedModels), logisticByGradient(1)) {
		for _, n := range []int{200, 20000, 200000} {
			benchmarkTable(b, Table{Model: m.name, N: n, D: usual.D}, 1, false)
		}
	}
}

// BenchmarkTables times narrow and wide tables, with none, few and many clusters, through each way in.
func BenchmarkTables(b *testing.B) {
	for _, way := range []string{"Fit", "TwoThreads", "Stream"} {
		b.Run(way, func(b *testing.B) {
			for _, t := range append(slices.Clip(tableSizes), Table{N: 200, D: 5}, Table{N: 5000, D: 10}) {
				for _, t.Model = range []string{"linear", "logistic"} {
					for _, t.Clusters = range []int{0, 50, t.N / 10} {
						benchmarkTable(b, t, map[string]int{"Fit": 1, "TwoThreads": 2, "Stream": 1}[way], way == "Stream")
					}
				}
			}
		})
	}
}
