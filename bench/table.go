package bench

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"os"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath"
)

// A Table describes rows on which to time a whole fit. Its tags are the flags of "bench fit".
type Table struct {
	Model       string  `default:"logistic" help:"As for throughput, or gradient for logistic by its Gradient."`
	N           int     `default:"1000000" help:"Rows."`
	D           int     `default:"20" help:"Columns."`
	Clusters    int     `help:"Clusters, whose rows lie anywhere."`
	Correlation float64 `help:"Correlation between any two columns."`
}

// A tableRows is a Table with its rows.
type tableRows struct {
	problem
	all      bootpath.Rows
	clusters []float64
}

// generate gives a regression's columns units that differ by up to ten thousand times.
func (t Table) generate() (*tableRows, error) {
	p, err := newProblem(t.Model, t.N, t.D)
	if err != nil {
		return nil, err
	}
	out, r := &tableRows{p, p.rows(0, t.N), make([]float64, t.N)}, rand.New(rand.NewPCG(2, 2))
	units := make([]float64, t.D)
	for j := range units {
		units[j] = math.Pow(10, 4*r.Float64()-2)
	}
	// Adding this multiple of a row's sum to each of its cells gives them the correlation.
	shared := (math.Sqrt(1+float64(t.D)*t.Correlation/(1-t.Correlation)) - 1) / float64(t.D)
	for i := range t.N {
		if row := p.x.RawRowView(i); p.outcome != nil && t.Model != "gradient" {
			floats.AddConst(shared*floats.Sum(row), row)
			floats.Mul(row, units)
		}
		if t.Clusters > 0 {
			cluster := r.IntN(t.Clusters)
			out.clusters[i], out.all.Cluster = float64(cluster), append(out.all.Cluster, bootpath.Key(cluster))
		}
	}
	return out, nil
}

// write stores the rows as the peers read them: the outcome, the cluster's number and the columns, in float64.
func (t *tableRows) write(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	for i, y := range t.y {
		err = cmp.Or(err, binary.Write(w, binary.NativeEndian, append([]float64{y, t.clusters[i]}, t.x.RawRowView(i)...)))
	}
	return cmp.Or(err, w.Flush(), file.Close())
}

// fit returns a result with its replicates, which are otherwise worked out on first use.
func (t *tableRows) fit(ctx context.Context, threads int, stream bool) (res *bootpath.Result, err error) {
	cfg := bootpath.Config{Threads: threads}
	if stream {
		res, err = streamed(t.model, t.all, cfg)
	} else {
		res, err = bootpath.Fit(ctx, t.model, t.all, cfg)
	}
	if err == nil {
		res.Replicates()
	}
	return res, err
}

func streamed(model bootpath.Model, rows bootpath.Rows, cfg bootpath.Config) (*bootpath.Result, error) {
	_, features := rows.Dims()
	s, err := bootpath.NewStream(model, features, cfg)
	if err == nil {
		err = s.Update(rows)
	}
	if err != nil {
		return nil, err
	}
	return s.Result()
}

// seconds returns the median time of three fits, as the peers do.
func (t *tableRows) seconds(ctx context.Context, threads int, stream bool, clock func() float64) (float64, error) {
	times := make([]float64, 3)
	for i := range times {
		start := clock()
		if _, err := t.fit(ctx, threads, stream); err != nil {
			return 0, err
		}
		times[i] = clock() - start
	}
	return median(times), nil
}

// TimeFit returns the seconds that Fit or a Stream takes, with a Config that is zero but for Threads.
func TimeFit(ctx context.Context, t Table, threads int, stream bool) (float64, error) {
	rows, err := t.generate()
	if err != nil {
		return 0, err
	}
	return rows.seconds(ctx, threads, stream, clockFor(threads))
}
