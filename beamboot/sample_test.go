package beamboot

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

var reseeded = Define("reseeded", models.Logistic{}, 3, bootpath.Config{Seed: 1})

// iterate returns values as Beam gives a side input.
func iterate[V any](values ...V) func(*V) bool {
	return func(next *V) bool {
		if len(values) == 0 {
			return false
		}
		*next, values = values[0], values[1:]
		return true
	}
}

// drawSample plays a runner that has bundles of the given size, which Prism would join.
func drawSample(t *testing.T, job *Job, rows []Row, bundleRows int) []byte {
	var blocks, chosen [][]byte
	var picks []pick
	var err error
	total, hashes := 0, map[int][][]byte{}
	emit, size := func(block []byte) { blocks = append(blocks, block) }, func(n int) { total += n }
	group := func(partition int, batch []byte) { hashes[partition] = append(hashes[partition], batch) }
	packer, collector := &packFn{Job: job.name}, &collectFn{Job: job.name}
	for bundle := range slices.Chunk(rows, bundleRows) {
		err = errors.Join(err, packer.StartBundle(emit, size, group))
		for _, row := range bundle {
			err = errors.Join(err, packer.ProcessElement(row, emit, size, group))
		}
		packer.FinishBundle(emit, size, group)
	}
	for partition, batches := range hashes {
		err = errors.Join(err, (&chooseFn{Job: job.name}).ProcessElement(partition, iterate(batches...), iterate(total),
			func(list []byte) { chosen = append(chosen, list) }))
	}
	// The first bundle fails and loses its output, and the same instance runs it again.
	err = errors.Join(err, collector.StartBundle(nil, nil), collector.ProcessElement(blocks[0], iterate(chosen...), func(pick) {}))
	for _, block := range blocks {
		err = errors.Join(err, collector.StartBundle(nil, nil), collector.ProcessElement(block, iterate(chosen...), func(p pick) { picks = append(picks, p) }))
	}
	if err != nil {
		t.Fatal(err)
	}
	return sampleOf(iterate(picks...))
}

// repeatedRows returns four quarters, which Y numbers. They hold distinct rows, rows
// that come 5 times, rows that come 1000 times, and copies of a single row.
func repeatedRows(total int) []Row {
	rows := make([]Row, total)
	for i := range rows {
		quarter := 4 * i / total
		rows[i] = Row{X: []float64{float64(i / []int{1, 5, 1000, total}[quarter]), 0, 0}, Y: float64(quarter)}
	}
	return rows
}

func TestRepeatedRowsKeepTheirShareOfTheSample(t *testing.T) {
	var quarters [4]float64
	for _, y := range logistic.unpack(drawSample(t, logistic, repeatedRows(400000), 70000)).Y {
		quarters[int(y)]++
	}
	// Rounding adds a variance of at most 1/4 for each distinct row. This allows four standard deviations.
	for quarter, distinct := range []float64{100000, 20000, 100, 1} {
		if want := logistic.sampleRows() / 4; !testkit.Near(quarters[quarter], want, 2*math.Sqrt(distinct)) {
			t.Errorf("the quarters of the input gave %v rows, want %v each", quarters, want)
		}
	}
}

func TestTheSampleDependsOnTheRowsAndTheSeedAlone(t *testing.T) {
	rows := repeatedRows(100000)
	want := drawSample(t, logistic, rows, len(rows))
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	if !bytes.Equal(drawSample(t, logistic, rows, 7777), want) {
		t.Error("other bundles in another order gave another sample")
	}
	if bytes.Equal(drawSample(t, reseeded, rows, len(rows)), want) {
		t.Error("another seed gave the same sample")
	}
}

func TestASmallInputIsItsOwnSample(t *testing.T) {
	rows := repeatedRows(8000)
	sorted := func(block []byte) [][]byte {
		return slices.SortedFunc(slices.Chunk(block, logistic.rowBytes()), bytes.Compare)
	}
	if !slices.EqualFunc(sorted(drawSample(t, logistic, rows, 3000)), sorted(pack(rows)), bytes.Equal) {
		t.Error("the sample is not the input")
	}
}
