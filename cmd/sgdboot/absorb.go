package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/kernel"
)

// checkAbsorb refuses the flags that do not go with absorbed factors.
func (f *fitCommand) checkAbsorb() error {
	switch e := &f.Engine; {
	case f.Absorb == nil && f.Effects != "":
		return errors.New("--effects needs --absorb, whose levels it lists")
	case f.Absorb == nil, f.Model == "":
	case len(f.Absorb) == 0:
		return errors.New("--absorb must name a column")
	case f.Model == "logistic":
		return errors.New("--absorb cannot go with --model logistic, because effects from few rows a level bias its slopes; " +
			"fit a linear model, or give the column to --x and --factor if each level has many rows")
	case f.Model != "linear" && f.Model != "poisson" || f.Penalty != "":
		return errors.New("--absorb needs --model linear or poisson, without --penalty")
	case f.Stream:
		return errors.New("--absorb cannot go with --stream, since it makes many passes over the rows; a stream takes large factors with --engine sgd")
	case f.Select != "":
		return errors.New("--absorb cannot go with --select, which gives every level a term of its own")
	case e.is(bootpath.SGDEngine) || e.Step != nil || e.Start != nil:
		return errors.New("--absorb solves exactly, so it takes none of --engine sgd, --step and --start")
	case f.NoIntercept:
		return errors.New("--absorb cannot go with --no-intercept, since the effects include the constant")
	case f.Multiplier != kernel.TwoPoint || f.Precision != 0 && f.Precision != 64:
		return errors.New("--absorb draws its own replicates in 64 bits, so it takes no other --multiplier or --precision")
	case f.Effects == "-":
		return errors.New("--effects needs a file, since the slopes go to standard output")
	case f.Effects != "" && filepath.Clean(f.Effects) == filepath.Clean(f.Output.Plot):
		return errors.New("--effects and --plot name the same file")
	}
	return nil
}

// checkEffectsFile refuses, before any row is read, a path that is the input or that can be no file.
func (f *fitCommand) checkEffectsFile(in io.Reader) error {
	if f.Effects == "" {
		return nil
	}
	target, err := os.Stat(f.Effects)
	if err != nil {
		if _, err := os.Stat(filepath.Dir(f.Effects)); err != nil {
			return fmt.Errorf("--effects: %w", err)
		}
		return nil
	}
	if target.IsDir() {
		return fmt.Errorf("--effects %q is a folder", f.Effects)
	}
	if file, ok := in.(*os.File); ok {
		if input, err := file.Stat(); err == nil && os.SameFile(input, target) {
			return fmt.Errorf("--effects %q is the input, which it would overwrite", f.Effects)
		}
	}
	return nil
}

func writeEffects(path string, r *report.Report) error {
	file, err := os.Create(path)
	if err == nil {
		err = cmp.Or(r.WriteEffects(file), file.Close())
	}
	if err != nil {
		return fmt.Errorf("writing the effects: %w", err)
	}
	return nil
}
