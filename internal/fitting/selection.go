package fitting

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/table"
	"github.com/sgdboot/sgdboot/sparse"
)

// Limits of selection, which holds the table in memory.
const (
	maxCandidates    = 1 << 18
	maxSelectedCells = 1 << 28
)

// A Selection chooses terms on half of the rows, and leaves the rest for the intervals.
type Selection struct {
	// Size is the number of terms to choose, or zero to let the data decide.
	Size int
	// Keep names columns or terms that stay in.
	Keep []string
}

// widen allows more terms than one fit can have, and adds the kept columns that X lacks.
func (s *Selection) widen(spec table.Spec) table.Spec {
	spec.MaxTerms = maxCandidates
	for _, name := range s.Keep {
		if spec.X != nil && !slices.Contains(spec.X, name) && !strings.Contains(name, "=") {
			spec.X = append(slices.Clip(spec.X), name)
		}
	}
	return spec
}

func (s *Selection) fit(ctx context.Context, model bootpath.Model, rows *table.Sample, fit bootpath.Config) (res *bootpath.Result, notes []string, err error) {
	if rows.Design.SecondCluster != "" {
		return nil, nil, errors.New("--select takes one column in --cluster, since two-way clusters cannot be split into independent halves")
	}
	if n, terms := rows.Dims(); int64(n)*int64(terms) > maxSelectedCells {
		return nil, nil, fmt.Errorf("--select holds the table in memory, and %d rows of %d terms are past its limit of %d cells", n, terms, maxSelectedCells)
	}
	cfg := sparse.Config{Size: s.Size, Fit: fit}
	for _, name := range s.Keep {
		terms, err := rows.Design.Find(name)
		if err != nil {
			return nil, nil, fmt.Errorf("--keep: %w", err)
		}
		cfg.Keep = append(cfg.Keep, terms...)
	}
	slices.Sort(cfg.Keep)
	cfg.Keep = slices.Compact(cfg.Keep)
	inference, err := sparse.Infer(ctx, model, rows, cfg)
	if err != nil {
		return nil, nil, err
	}
	return inference.Result, strings.Split(inference.Note(), "\n"), nil
}
