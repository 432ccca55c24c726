package sparse

import (
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// MaxSize limits the number of columns chosen, and the number kept.
const MaxSize = 1024

// A Config holds the settings of [Select] and [Infer]. The zero value is right for real data.
type Config struct {
	// Size is the number of columns to choose, besides those in Keep. Fewer come
	// back only if the others add nothing at all, as constants and duplicates do.
	// Zero leaves the number to the extended BIC, which adds a penalty of
	// log(n) + 2 log(d) to the deviance for each column, for n rows and d columns.
	Size int
	// Weak lowers that penalty to log(n) + log(d). It finds weaker signals, but
	// often chooses a column or two from pure noise.
	Weak bool
	// Keep lists columns of X, from zero, that stay in the model whatever they add.
	Keep []int

	// Share is the part of the rows, or of the clusters, on which [Infer]
	// selects: one half by default.
	Share float64

	// Fit configures the bootstrap of [Infer]. Its Names, which label all the
	// columns of X, and its NoIntercept, Seed, Threads and Backend also govern
	// selection. Start must be nil.
	Fit bootpath.Config
}

func (c *Config) check(features int) error {
	switch free := features - len(c.Keep); {
	case len(c.Fit.Names) != 0 && len(c.Fit.Names) != features:
		return fault.Because(bootpath.ErrConfig, "%d Names for %d columns", len(c.Fit.Names), features)
	case c.Size < 0:
		return fault.Because(bootpath.ErrConfig, "cannot select %d columns", c.Size)
	case c.Size > 0 && c.Size > free:
		return fault.Because(bootpath.ErrConfig, "cannot select %d columns out of %d", c.Size, max(0, free))
	case max(c.Size, len(c.Keep)) > MaxSize:
		return fault.Because(bootpath.ErrConfig, "cannot select %d columns and keep %d; the limit for each is %d", c.Size, len(c.Keep), MaxSize)
	case !(c.Share >= 0 && c.Share < 1):
		return fault.Because(bootpath.ErrConfig, "Share is %v; it must lie between 0 and 1", c.Share)
	case c.Fit.Threads < 0:
		return fault.Because(bootpath.ErrConfig, "Threads is %d", c.Fit.Threads)
	case c.Fit.Start != nil:
		return fault.Because(bootpath.ErrConfig, "Start cannot be given before the columns are selected")
	}
	for i, j := range c.Keep {
		if j < 0 || j >= features {
			return fault.Because(bootpath.ErrConfig, "Keep holds %d, and the columns are 0 to %d", j, features-1)
		}
		if slices.Contains(c.Keep[:i], j) {
			return fault.Because(bootpath.ErrConfig, "column %q is kept twice", rows.ColumnName(c.Fit.Names, j))
		}
	}
	return nil
}

// penalty is the extended BIC's price of one column: the deviance that it must remove to be chosen.
func (c *Config) penalty(effectiveRows float64, features int) float64 {
	perColumn := 2.0
	if c.Weak {
		perColumn = 1
	}
	return math.Log(effectiveRows) + perColumn*math.Log(float64(features))
}
