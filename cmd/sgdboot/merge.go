package main

type mergeCommand struct {
	Files []string `arg:"" name:"checkpoint" help:"Checkpoints of sgdboot fit, with the same model and settings. Their streams may still be running."`

	Checkpoint string      `placeholder:"OUT" help:"Save the merged stream here. Fit can go on from it."`
	Output     outputFlags `embed:"" group:"Output"`
}

// Validate refuses flags that would otherwise be ignored.
func (m *mergeCommand) Validate() error { return m.Output.check(false) }

func (m *mergeCommand) Run(c *console) error {
	job, err := m.Output.newJob(false)
	if err != nil {
		return err
	}
	out := m.Output.open(c)
	job.Spec.Note = out.note
	return out.finish(job.Merge(c.ctx, m.Files, m.Checkpoint))
}
