// Package fault holds the errors that package bootpath documents and exports,
// so that the packages under it can return them.
package fault

import (
	"errors"
	"fmt"
)

// Errors in what the caller passed.
var (
	ErrConfig     = errors.New("bad configuration")
	ErrShape      = errors.New("wrong shape")
	ErrNotFinite  = errors.New("not a finite number of size at most 1e100")
	ErrOutcome    = errors.New("not an outcome of this model")
	ErrWeight     = errors.New("a weight cannot be negative")
	ErrCheckpoint = errors.New("stored state cannot be read")
	ErrMismatch   = errors.New("made with other settings")
)

// Reasons why the rows have no answer.
var (
	ErrTooFewRows     = errors.New("too few rows")
	ErrTooFewClusters = errors.New("too few clusters")
	ErrTooFewPaths    = errors.New("too few paths")
	ErrSeparated      = errors.New("the outcome is separated")
	ErrMassPoint      = errors.New("the fit lies on a mass point of the outcome")
	ErrNoMinimum      = errors.New("no strict minimum was found")
	ErrDiverged       = errors.New("a path diverged")
	ErrOrdered        = errors.New("the order of the stream makes one pass unreliable")
	ErrNoInterval     = errors.New("there is no interval")
)

// Because adds the particulars to one of the errors above.
func Because(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}
