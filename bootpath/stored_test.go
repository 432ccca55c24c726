package bootpath_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

func noiseInClusters(n, features, clusters int) bootpath.Rows {
	r, x := rand.New(rand.NewPCG(3, 4)), make([]float64, n*features)
	for i := range x {
		x[i] = r.NormFloat64()
	}
	rows := bootpath.Rows{X: mat.NewDense(n, features, x)}
	for i := range n {
		if rows.Y = append(rows.Y, r.NormFloat64()); clusters > 0 {
			rows.Cluster = append(rows.Cluster, bootpath.Key(i%clusters))
		}
	}
	return rows
}

// bytesAllocatedBy bounds the memory that f adds at its peak, whenever garbage is collected.
func bytesAllocatedBy(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestSavingAndLoadingMakeNoNeedlessCopy(t *testing.T) {
	manual := &bootpath.SGD{C: 1e-3, Alpha: 0.6}
	for name, c := range map[string]struct {
		rows bootpath.Rows
		cfg  bootpath.Config
	}{
		"paths in float32": {noiseInClusters(256, 127, 0), bootpath.Config{Manual: manual, Paths: 2000}},
		"paths in float64": {noiseInClusters(256, 127, 0), bootpath.Config{Manual: manual, Paths: 2000, Precision: 64}},
		"warm-up":          {noiseInClusters(20000, 20, 0), bootpath.Config{}},
		"clusters":         {noiseInClusters(9000, 63, 8000), bootpath.Config{Warmup: 2048}},
	} {
		_, features := c.rows.Dims()
		s, loaded := streamOf(t, models.Linear{}, c.rows, c.cfg), testkit.Must(bootpath.NewStream(models.Linear{}, features, c.cfg))
		data := testkit.Must(s.MarshalBinary()) // hands waiting rows to the engine
		saving := bytesAllocatedBy(func() { data = testkit.Must(s.MarshalBinary()) }) / float64(len(data))
		loading := bytesAllocatedBy(func() { noError(t, loaded.UnmarshalBinary(data)) }) / float64(len(data))
		// Saving needs the bytes alone, and loading needs the state with its scratch space.
		if saving > 1.1 || loading > 1.6 {
			t.Errorf("%s: saving allocated %.2f times the checkpoint's size, and loading %.2f times", name, saving, loading)
		}
	}
}

// The fold of a few clusters is smaller than any square matrix of the columns.
func TestWideRowsInFewClustersCanBeLoaded(t *testing.T) {
	const features = 200
	rows := noiseInClusters(2048, features, 25)
	w := testkit.Must(bootpath.NewWarmStart(t.Context(), models.Linear{}, rows, bootpath.Config{}))
	for !w.Polished() {
		w = testkit.Must(w.Polish(testkit.Must(w.Summarize(t.Context(), 0, rows))))
	}
	data := testkit.Must(testkit.Must(w.Summarize(t.Context(), 0, span(rows, 0, 3))).MarshalBinary())
	var loaded bootpath.Summary
	noError(t, loaded.UnmarshalBinary(data))
	if loaded.Rows() != 3 || !bytes.Equal(testkit.Must(loaded.MarshalBinary()), data) {
		t.Errorf("the loaded summary differs, with %d rows", loaded.Rows())
	}
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestAStreamFreesTheRowsThatItForgets(t *testing.T) {
	const warmup, features = 1 << 17, 20
	rows := noiseInClusters(warmup, features, 0)
	before := liveBytes()
	s := streamOf(t, models.Linear{}, rows, bootpath.Config{Warmup: warmup, Threads: 1})
	if share := (liveBytes() - before) / (8 * warmup * features); share > 0.5 {
		t.Errorf("after its warm-up, the stream takes %.2f of the memory of those rows", share)
	}
	runtime.KeepAlive(s)
	runtime.KeepAlive(rows)
}
