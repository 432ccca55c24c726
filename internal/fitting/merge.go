package fitting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/table"
)

// A merger is the sum of the checkpoints so far.
type merger struct {
	*Job
	state state
	// total has no designs and no states, which are in state.
	total checkpoint
	// paths holds the name of each checkpoint by its checksum.
	paths map[string]string
}

// Merge reports on all the rows in some checkpoints, and saves their sum in out unless that is empty. The job
// takes its Settings from them. They are read without their locks, since a save replaces a file whole.
func (j *Job) Merge(ctx context.Context, paths []string, out string) ([]*report.Report, error) {
	var file *lockedFile
	if out != "" {
		var err error
		if file, err = lockFile(out, j.Spec.Notef); err != nil {
			return nil, err
		}
		defer file.unlock()
	}
	m := &merger{Job: j, paths: map[string]string{}}
	for i, path := range paths {
		c, err := loadCheckpoint(path)
		if c == nil {
			return nil, cmp.Or(err, fmt.Errorf("the checkpoint %s: %w", path, os.ErrNotExist))
		}
		if err := m.add(c, path); err != nil {
			return nil, fmt.Errorf("%s cannot be merged%s: %w", path, describeEarlier(paths[:i]), err)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	if file != nil {
		if err := m.save(file); err != nil {
			return nil, fmt.Errorf("saving the checkpoint %s: %w", out, err)
		}
		j.Spec.Notef("the checkpoint %s holds %s", out, describeRows(m.total.Counts.Counts))
	}
	return j.report(m.state.fits(&m.total.Counts))
}

func describeEarlier(paths []string) string {
	switch len(paths) {
	case 0:
		return ""
	case 1:
		return " with " + paths[0]
	}
	return fmt.Sprintf(" with the %d checkpoints before it", len(paths))
}

func (m *merger) add(c *checkpoint, path string) (err error) {
	if c.Settings == nil {
		return errors.New("it has format 1, which does not name its model; resume it once with sgdboot fit, for which a header alone is input enough")
	}
	if c.Settings.engine(c.Designs[0]) == bootpath.SGDEngine {
		return errors.New("its engine is sgd, whose paths follow one order of the rows; only streams of the exact engine merge")
	}
	if twin, isHeld := m.paths[c.checksum]; isHeld {
		return fmt.Errorf("it is the same checkpoint as %s", twin)
	}
	if m.paths[c.checksum] = path; m.state == nil {
		m.Settings, m.total.Settings = *c.Settings, c.Settings
		m.Config.Horizon = cmp.Or(m.Config.Horizon, c.Horizon)
		m.state, m.total.Horizon = m.newState(c.Designs), m.Config.Horizon
	}
	if err := cmp.Or(m.Settings.checkSame(c.Settings), m.checkOutcomes(c.Designs)); err != nil {
		return err
	}
	if m.total.Runs, err = table.JoinRuns(m.total.Runs, c.Runs); err != nil {
		return err
	}
	m.total.Counts = m.total.Counts.Plus(c.Counts)
	other := m.newState(c.Designs)
	err = other.load(c)
	for k := 0; err == nil && k < len(other); k++ {
		err = m.state[k].merge(other[k])
	}
	return err
}

func (m *merger) checkOutcomes(designs []*table.Design) error {
	var held []*table.Design
	for _, o := range m.state {
		held = append(held, o.design)
	}
	if ours, theirs := table.Outcomes(held), table.Outcomes(designs); !slices.Equal(ours, theirs) {
		return fmt.Errorf("it has y %q, and not %q", theirs, ours)
	}
	return nil
}

// merge adds the rows of other, and uses it up.
func (o *outcomeState) merge(other *outcomeState) error {
	union, err := o.design.Union(other.design)
	if err != nil {
		return err
	}
	for _, side := range []*outcomeState{o, other} {
		if o.job.Settings.Penalty != "" {
			if err := side.design.CheckBaselines(union); err != nil {
				return fmt.Errorf("%w, and a penalised fit cannot change its baseline; give the replicas the same --levels", err)
			}
		}
		if err := cmp.Or(side.recode(union), cmp.Or(side.errs...)); err != nil {
			return err
		}
	}
	if o.streams == nil {
		o.streams = other.streams
		return nil
	}
	for i, stream := range other.streams {
		if err := o.streams[i].Merge(stream); err != nil {
			return err
		}
	}
	return nil
}

// save replaces an earlier merge of the same streams, or one of them, but no file whose rows would be lost.
func (m *merger) save(file *lockedFile) error {
	old, err := loadCheckpoint(file.path)
	if err != nil {
		return err
	}
	if old != nil {
		if old.release(); !table.HasAllRuns(m.total.Runs, old.Runs) || old.unrecognisable() > m.total.unrecognisable() {
			return errors.New("it holds rows that the merged checkpoints lack; name it among them, or remove it")
		}
	}
	c := m.total
	if err := m.state.store(&c); err != nil {
		return err
	}
	return file.replace(c.write)
}
