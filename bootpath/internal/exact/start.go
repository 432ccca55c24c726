package exact

import (
	"cmp"
	"errors"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

const (
	// A sample is one in sampleDivisor of the rows. Newton's method then needs about two passes over all of them.
	sampleDivisor = 32
	// sampleRowsPerTerm gives a sample's Hessian to about a third in every direction.
	sampleRowsPerTerm = 30
	// One step solves a quadratic loss from anywhere, so its sample need only give the basis and find the rarer levels.
	quadraticDivisor, quadraticRowsPerTerm = 128, 15
	// A smooth convex loss forgives a poor start. For another, the sample may decide which minimum is found.
	leastConvexSample, leastOtherSample = 1 << 11, 1 << 14
	// A table is its own sample if it has at most this many times the rows of one.
	wholeTableFactor = 4
	// sampleGrowth is the factor by which a sample grows if it has no answer.
	sampleGrowth = 8
	// maxSampleBytes limits the rows that a fit copies.
	maxSampleBytes = 128 << 20
)

// Begin readies s's solver for a table. It returns the table to go on with, which is in memory
// if it is small, and whether that has clusters. A large table is started from the solution of a sample.
func (j *Job) Begin(s *State, t Table, goal newton.Goal) (rest Table, clustered bool, err error) {
	least, terms := leastOtherSample, len(j.Problem.Terms)
	if traits := j.Family.Traits(); traits.Convex && traits.Smooth {
		least = leastConvexSample
	}
	most := max(maxSampleBytes/rows.BytesPerRow(j.Features), wholeTableFactor*terms)
	size := min(most, max(least, sampleRowsPerTerm*terms, t.Rows/sampleDivisor))
	if j.Family.Traits().Quadratic {
		size = min(most, max(least, quadraticRowsPerTerm*terms, t.Rows/quadraticDivisor))
	}
	for ; t.Rows > min(most, wholeTableFactor*size); size = min(most, sampleGrowth*size) {
		sample, err := j.sample(t, size)
		if err != nil {
			return t, false, cmp.Or(j.firstBadRow(t), err)
		}
		s.Solver, err = j.WarmStart(sample, goal, size == most)
		switch {
		case err == nil && (size == most || sample.Len() >= size/wholeTableFactor):
			return t, sample.Clustered, nil
		case err != nil && j.ctx.Err() != nil:
			return t, false, err
		case size == most && !errors.Is(err, fault.ErrTooFewRows):
			return t, false, cmp.Or(j.firstBadRow(t), err)
		case size == most:
			most = t.Rows // most weights are zero, so all the other rows fit in memory
		}
	}
	if t.held == nil {
		s.Census = new(census.Census)
		all, err := j.Load(t, s.Census)
		if err != nil {
			return t, false, err
		}
		t = InMemory(all)
	}
	if err = s.Census.CheckClusters(); err == nil {
		s.Solver, err = j.newSolver(t.held, goal)
	}
	return t, t.held.Clustered, err
}

// Load checks and counts a table's rows, and copies those of positive weight.
func (j *Job) Load(t Table, seen *census.Census) (rows.Block, error) {
	var all rows.Buffer
	all.Reserve(min(t.Rows, maxSampleBytes/rows.BytesPerRow(j.Features)), j.Features)
	err := j.eachChecked(t, "checking", &seen.Conventions, func(chunk *rows.Block) {
		chunk.FirstKey = uint64(all.Len())
		all.Append(chunk)
	})
	seen.Count(&all.Block)
	return all.Block, err
}

// sample copies about that many rows, in short runs from random places in equal parts of the table.
func (j *Job) sample(t Table, size int) (rows.Block, error) {
	// Runs are few enough for a file, and many enough to meet most levels of a sorted one.
	const leastRuns, runsPerTerm = 512, 8
	runRows := max(1, size/max(leastRuns, runsPerTerm*len(j.Problem.Terms)))
	runs, read, checker := size/runRows, t.NewReader(), rows.Checker{Rules: j.Rules, Ops: j.Ops().Ops}
	var sample rows.Buffer
	var seen rows.Conventions
	sample.Reserve(size, j.Features)
	for k := range int64(runs) {
		from, end := int(k*int64(t.Rows)/int64(runs)), int((k+1)*int64(t.Rows)/int64(runs))
		from += int(rows.Uniform(0, uint64(k)) * float64(end-from-runRows+1))
		run, err := read(from, from+runRows)
		if err == nil && t.held == nil {
			err = checker.Check(&run, from, &seen)
		}
		if err != nil {
			return rows.Block{}, err
		}
		sample.Append(&run)
	}
	return sample.Block, j.ctx.Err()
}

func (j *Job) newSolver(sample *rows.Block, goal newton.Goal) (newton.Solver, error) {
	s, err := j.Problem.NewSolver(sample, j.Start)
	if err == nil {
		err = j.Family.Start(&s.Point, sample)
		s.Restart(goal)
	}
	return s, err
}

// WarmStart solves a sample, and readies the solver to reach the goal on all rows. Those
// may have an answer where the sample has none. If insists, it then returns the solver unmoved.
func (j *Job) WarmStart(sample rows.Block, goal newton.Goal, insists bool) (newton.Solver, error) {
	sample.Clustered = false // no survey is needed
	unmoved, err := j.newSolver(&sample, newton.Goal{Polishing: true, Lenient: true})
	if err != nil {
		return unmoved, err
	}
	s := State{Solver: unmoved, Census: new(census.Census)}
	switch err = j.Solve(&s, InMemory(sample)); {
	case err == nil:
		j.Family.Resume(&s.Solver.Point.Tuning, false)
	case insists && (errors.Is(err, fault.ErrNoMinimum) || errors.Is(err, fault.ErrMassPoint)):
		s.Solver, err = unmoved, nil
	}
	s.Solver.Restart(goal)
	return s.Solver, err
}
