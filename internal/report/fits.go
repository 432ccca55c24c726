package report

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/table"
)

// A Fit is the result for one outcome and quantile, or the reason that there is none.
type Fit struct {
	Outcome table.Column
	// Tau is zero unless the model is a quantile.
	Tau float64
	// Counts is nil for an interim result.
	Counts *table.Counts
	Result *bootpath.Result
	// Absorbed lists the factors that have no terms. Effects, if not nil, has a result for each.
	Absorbed []bootpath.Factor
	Effects  []*bootpath.Result
	Notes    []string
	Err      error
}

// label tells a fit from the others of its run.
func (f *Fit) label() string {
	if f.Tau == 0 {
		return f.Outcome.Name
	}
	return f.Outcome.Name + "(" + formatNumber(f.Tau) + ")"
}

func formatNumber(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

// New returns the reports of those fits that have a result, and the errors of the others.
// Simultaneous intervals hold over all the reports.
func New(fits []Fit, method bootpath.Method, level float64) ([]*Report, error) {
	var reports []*Report
	var errs []error
	for _, f := range fits {
		r, err := newReport(&f, method, level)
		if err == nil {
			reports = append(reports, r)
		}
		switch {
		case len(fits) == 1:
			return reports, err
		case err == nil:
			r.label = f.label()
		default:
			errs = append(errs, fmt.Errorf("%s: %w", plain.Text(f.label()), err))
		}
	}
	if method == bootpath.Simultaneous && len(reports) > 1 {
		if err := widenOverAll(reports, level); err != nil {
			return nil, errors.Join(append(errs, err)...)
		}
	}
	return reports, errors.Join(errs...)
}

func newReport(f *Fit, method bootpath.Method, level float64) (*Report, error) {
	if f.Err != nil {
		return nil, f.Err
	}
	res := f.Result
	intervals, err := res.Intervals(method, level)
	if err != nil {
		return nil, err
	}
	r := &Report{Model: res.Model, Engine: res.Engine, Outcome: f.Outcome.Name, Tau: f.Tau, Interim: f.Counts == nil, N: res.N, Clusters: res.Clusters,
		SecondClusters: res.SecondClusters, Interval: method, Level: level, DF: finiteOrZero(res.DF), Paths: res.Paths, Kept: res.Kept,
		Seed: res.Seed, Backend: res.Backend, Precision: res.Precision, Threshold: res.Threshold, Grid: res.Grid, Notes: f.Notes, result: res}
	if f.Outcome.Levels != nil {
		r.Event = f.Outcome.Levels[1]
	}
	if f.Counts != nil {
		r.Read, r.Missing, r.ZeroWeight = f.Counts.Read, f.Counts.Missing, f.Counts.ZeroWeight
	}
	r.setTerms(intervals)
	return r, r.setAbsorbed(f)
}

// setTerms takes an interval for each of the result's coefficients.
func (r *Report) setTerms(intervals []bootpath.Interval) {
	res, p := r.result, r.result.P
	if r.Interval == bootpath.Sequential {
		p = res.SequentialPValues()
	}
	r.Dropped, r.Terms = []string{}, make([]Term, 0, len(intervals)-len(res.Dropped))
	isDropped, isSeparated, isUnconverged := marks(res, res.Dropped), marks(res, res.Separated), marks(res, res.Unconverged)
	r.Unconverged = nil
	for j, c := range intervals {
		t := Term{res.Names[j], c.Estimate, res.SE[j], c.Lower, c.Upper, p[j], finiteOrZero(res.TermDF[j]), whyNoInterval(res.Why[j], c), isSeparated[j]}
		if isUnconverged[j] {
			r.Unconverged = append(r.Unconverged, t.Name)
		}
		if isDropped[j] {
			r.Dropped = append(r.Dropped, t.Name)
		} else {
			r.Terms = append(r.Terms, t)
		}
	}
}

// whyNoInterval adds to a result's reasons the one that only a sequential interval has.
func whyNoInterval(why string, c bootpath.Interval) string {
	if why == "" && math.IsInf(c.Upper-c.Lower, 0) {
		return "its rows have shown no variation so far"
	}
	return why
}

// widenOverAll replaces the intervals by those that hold for all terms of all the reports at once.
func widenOverAll(reports []*Report, level float64) error {
	if reports[0].Engine == bootpath.SGDEngine {
		return errors.New("simultaneous intervals over several results need the exact engine")
	}
	var results bootpath.Results
	for _, r := range reports {
		results = append(results, bootpath.MetricResult{Name: r.label, Result: r.result})
	}
	joint, err := results.Join()
	if err != nil {
		return err
	}
	intervals, err := joint.Intervals(bootpath.Simultaneous, level)
	if err != nil {
		return err
	}
	for _, r := range reports {
		n := len(r.result.Names)
		r.setTerms(intervals[:n])
		r.joint, intervals = joint, intervals[n:]
	}
	return nil
}

// marks returns whether each of a result's coefficients is among the indices.
func marks(res *bootpath.Result, indices []int) []bool {
	isMarked := make([]bool, len(res.Names))
	for _, j := range indices {
		isMarked[j] = true
	}
	return isMarked
}
