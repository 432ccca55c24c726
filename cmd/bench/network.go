package main

import (
	"context"

	"github.com/sgdboot/sgdboot/bench"
)

type networkCmd struct {
	Study bench.NetworkStudy `embed:""`
}

func (c *networkCmd) Run() error {
	coverage, err := c.Study.Run(context.Background(), newProgress(c.Study.Reps))
	if err != nil {
		return err
	}
	return printJSON(coverage)
}
