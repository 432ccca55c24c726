package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sgdboot/sgdboot/internal/fitting"
	"github.com/sgdboot/sgdboot/internal/table"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/sparse"
)

type fitCommand struct {
	File string `arg:"" help:"A CSV file with a header, gzipped or not, or - for standard input."`

	Model       string    `group:"Model" required:"" enum:"linear,logistic,poisson,quantile,huber,mixture,component" placeholder:"NAME" help:"One of ${enum}."`
	Y           string    `group:"Model" placeholder:"COL,..." help:"The outcomes, with a result for each. Of two texts, the later in byte order counts as 1. A mixture or component has none."`
	X           []string  `group:"Model" placeholder:"COL" help:"The features. Text columns become factors. Default: all other columns."`
	Absorb      []string  `group:"Model" placeholder:"COL" help:"Factors with an effect for each of up to millions of levels, but no terms. Linear and Poisson only."`
	Cluster     string    `group:"Model" placeholder:"COL[,COL]" help:"Rows with the same value here, or in either of two columns, may be correlated."`
	Weights     string    `group:"Model" placeholder:"COL" help:"Sample weights. They are not counts."`
	Offset      string    `group:"Model" placeholder:"COL" help:"Added to the linear predictor, such as a log exposure."`
	NoIntercept bool      `group:"Model" help:"Leave out the constant term."`
	Tau         []float64 `group:"Model" placeholder:"T" help:"The quantiles of a quantile model, with a result for each. Default: 0.5."`
	K           *float64  `group:"Model" placeholder:"K" help:"Huber's threshold, in the outcome's units. Default: from the residuals."`
	Variance    *float64  `group:"Model" placeholder:"V" help:"The known variance of each half of a mixture. Default: 1."`
	Penalty     string    `group:"Model" placeholder:"[KIND:]LAMBDA" help:"Add a ridge (the default kind) or nonconvex penalty to the mean loss."`

	Engine engineFlags `embed:"" group:"Engine"`

	Select string   `group:"Selection" placeholder:"auto|K" help:"Choose terms on half of the rows, and give intervals from the rest. Linear and logistic only."`
	Keep   []string `group:"Selection" placeholder:"COL" help:"Columns or terms that stay in, beside the chosen ones."`

	Factor    []string `group:"Input" placeholder:"COL" help:"Read these columns as text, even if they hold numbers."`
	Levels    []string `group:"Input" sep:"none" placeholder:"COL=A,B,..." help:"All the levels of a factor, the baseline first; or words like NULL that are real clusters. May be repeated."`
	Missing   []string `group:"Input" placeholder:"TEXT" help:"More spellings of a missing cell, beside empty, NA and NaN. A number matches by value."`
	Delimiter string   `group:"Input" placeholder:"CHAR" help:"One character, tab or space. Default: found from the header."`
	Decimal   string   `group:"Input" enum:"auto,point,comma" default:"auto" help:"The decimal mark: ${enum}."`

	Output  outputFlags `embed:"" group:"Output"`
	Effects string      `group:"Output" placeholder:"FILE" help:"Write the effect of every absorbed level, with its interval, to this CSV file."`

	Stream          bool          `group:"Stream" help:"Make one pass in bounded memory, until the input ends or a signal comes."`
	Warmup          int           `group:"Stream" placeholder:"ROWS" help:"The first rows, which are solved exactly and give the factors' baselines."`
	Every           int64         `group:"Stream" placeholder:"ROWS" help:"Print an interim result after every so many rows. Intervals are then sequential by default."`
	Checkpoint      string        `group:"Stream" placeholder:"FILE" help:"Resume from this file if it exists, and save to it."`
	CheckpointEvery time.Duration `group:"Stream" default:"30s" help:"The time between saves."`
	NewRows         bool          `group:"Stream" help:"Add all of the input, even if it starts as one that the checkpoint holds."`

	Paths      *int       `group:"Bootstrap" placeholder:"N" help:"The number of bootstrap paths. Default: 1000; 256 for --effects; 255 for thousands of terms on the self-tuned engine."`
	Seed       uint64     `group:"Bootstrap" placeholder:"N" help:"Selects the multipliers. Default: 0."`
	Multiplier kernel.Law `group:"Bootstrap" default:"two-point" help:"Their law: two-point, uniform, exponential or poisson."`
	Threads    int        `group:"Bootstrap" placeholder:"N" help:"Threads for the fit. Default: all cores."`
	Precision  int        `group:"Bootstrap" placeholder:"BITS" help:"Of the paths: 32 or 64. Default: the fastest that the data allows."`
	Backend    string     `group:"Bootstrap" placeholder:"NAME" help:"avx512, avx2, neon or go. Default: the fastest that runs here."`
}

// Validate refuses flags that would otherwise be ignored.
func (f *fitCommand) Validate() error {
	hasOutcome := fitting.HasOutcome(f.Model)
	switch {
	case hasOutcome && f.Y == "" && f.Model != "":
		return fmt.Errorf("--model %s needs --y", f.Model)
	case !hasOutcome && (f.Y != "" || f.Offset != "" || f.NoIntercept || f.Penalty != ""):
		return fmt.Errorf("--model %s has no outcome, so it takes none of --y, --offset, --no-intercept and --penalty", f.Model)
	case f.Variance != nil && f.Model != "mixture":
		return errors.New("--variance needs --model mixture")
	case f.Variance != nil && (*f.Variance <= 0 || isNotFinite(*f.Variance)):
		return errors.New("--variance must be positive and finite")
	case f.Tau != nil && f.Model != "quantile":
		return errors.New("--tau needs --model quantile")
	case f.Tau != nil && len(f.Tau) == 0, slices.ContainsFunc(f.Tau, func(tau float64) bool { return !(tau > 0 && tau < 1) }):
		return errors.New("--tau must lie strictly between 0 and 1")
	case len(slices.Compact(slices.Sorted(slices.Values(f.Tau)))) < len(f.Tau):
		return errors.New("--tau must give each quantile once")
	case f.K != nil && f.Model != "huber":
		return errors.New("--k needs --model huber")
	case f.K != nil && !(*f.K > 0):
		return errors.New("--k must be positive")
	case !f.Stream && (f.Warmup != 0 || f.Every != 0 || f.Checkpoint != ""):
		return errors.New("--warmup, --every and --checkpoint need --stream")
	case f.NewRows && f.Checkpoint == "":
		return errors.New("--new-rows needs --checkpoint")
	case f.Select == "" && f.Keep != nil:
		return errors.New("--keep needs --select")
	case f.Select != "" && (f.Stream || f.Penalty != "" || f.Model != "linear" && f.Model != "logistic"):
		return errors.New("--select needs --model linear or logistic, and goes with neither --stream nor --penalty")
	case f.Warmup < 0 || f.Every < 0 || f.CheckpointEvery < 0:
		return errors.New("--warmup, --every and --checkpoint-every cannot be negative")
	case f.Paths != nil && *f.Paths < 1:
		return errors.New("--paths must be positive")
	}
	hasSeveralMinima := !hasOutcome || strings.HasPrefix(f.Penalty, "nonconvex:")
	return cmp.Or(f.checkAbsorb(), f.Engine.check(), f.checkEngine(hasSeveralMinima), f.Output.check(f.Every > 0))
}

func (f *fitCommand) job() (*fitting.Job, error) {
	j, err := f.Output.newJob(f.Every > 0)
	if err != nil {
		return nil, err
	}
	j.Spec = table.Spec{Y: f.Y, X: f.X, Absorb: f.Absorb, Cluster: f.Cluster, Weights: f.Weights, Offset: f.Offset, Factors: f.Factor, Missing: f.Missing,
		NoIntercept: f.NoIntercept, Decimal: map[string]byte{"point": '.', "comma": ','}[f.Decimal]}
	j.Settings = fitting.Settings{Model: f.Model, Taus: f.Tau, Paths: orZero(f.Paths), Seed: f.Seed, Multiplier: f.Multiplier.String(),
		Warmup: f.Warmup, Precision: f.Precision, K: orZero(f.K), Variance: orZero(f.Variance)}
	f.Engine.apply(&j.Settings)
	j.Config.Threads, j.Config.Backend, j.Effects = f.Threads, f.Backend, f.Effects != ""
	var errs [4]error
	j.Settings.Penalty, j.Settings.Lambda, errs[0] = parsePenalty(f.Penalty)
	j.Spec.Levels, errs[1] = parseLevels(f.Levels)
	j.Spec.Delimiter, errs[2] = parseDelimiter(f.Delimiter)
	j.Selection, errs[3] = f.selection()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return j, j.Check()
}

func parsePenalty(flag string) (kind string, lambda float64, err error) {
	if flag == "" {
		return "", 0, nil
	}
	kind, size, found := strings.Cut(flag, ":")
	if !found {
		kind, size = "ridge", flag
	}
	if lambda, err = strconv.ParseFloat(size, 64); err != nil || kind != "ridge" && kind != "nonconvex" {
		return "", 0, fmt.Errorf("--penalty %q must be like 0.1, ridge:0.1 or nonconvex:0.1", flag)
	}
	return kind, lambda, nil
}

func (f *fitCommand) selection() (*fitting.Selection, error) {
	if f.Select == "" {
		return nil, nil
	}
	size, err := strconv.Atoi(f.Select)
	if f.Select != "auto" && (err != nil || size < 1 || size > sparse.MaxSize) {
		return nil, fmt.Errorf("--select %q must be auto, or a number of terms from 1 to %d", f.Select, sparse.MaxSize)
	}
	return &fitting.Selection{Size: size, Keep: f.Keep}, nil
}

func parseLevels(flags []string) (map[string][]string, error) {
	all := map[string][]string{}
	for _, flag := range flags {
		column, list, _ := strings.Cut(flag, "=")
		levels, err := csv.NewReader(strings.NewReader(list)).Read()
		for i := range levels {
			levels[i] = strings.TrimSpace(levels[i])
		}
		distinct := slices.Compact(slices.Sorted(slices.Values(levels)))
		if err != nil || column == "" || all[column] != nil || len(distinct) < len(levels) || distinct[0] == "" {
			return nil, fmt.Errorf("--levels %q must be like COL=A,B,C, with each column and level once", flag)
		}
		all[column] = levels
	}
	return all, nil
}

func parseDelimiter(flag string) (byte, error) {
	if named, ok := map[string]byte{"": 0, "tab": '\t', `\t`: '\t', "space": ' '}[flag]; ok {
		return named, nil
	}
	if len(flag) != 1 || strings.ContainsAny(flag, "\"\r\n.+-0123456789") {
		return 0, fmt.Errorf("--delimiter %q must be tab, space, or one ASCII character that is no quote and no part of a number", flag)
	}
	return flag[0], nil
}
