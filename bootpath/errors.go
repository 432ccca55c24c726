package bootpath

import (
	"errors"
	"fmt"

	"github.com/sgdboot/sgdboot/internal/plain"
)

// Errors in what the caller passed. The call had no effect.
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
)

// A DataError locates a bad value.
type DataError struct {
	// Row counts from zero, within the rows passed to the call.
	Row int
	// Column is a name from [Config.Names], or Y, Weight or Offset.
	Column string
	// Feature is the column's index in X, or -1 if it is not in X.
	Feature int
	Value   float64
	// Err wraps ErrNotFinite, ErrOutcome or ErrWeight.
	Err error
}

// Error names the row, the column and the value.
func (e *DataError) Error() string {
	return fmt.Sprintf("row %d, column %s is %v: %v; no row was added", e.Row, plain.Text(e.Column), e.Value, e.Err)
}

// Unwrap returns Err.
func (e *DataError) Unwrap() error { return e.Err }

// because adds the particulars to one of the errors above.
func because(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}
