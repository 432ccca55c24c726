package bootpath

import (
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Errors in what the caller passed. The call had no effect.
var (
	ErrConfig     = fault.ErrConfig
	ErrShape      = fault.ErrShape
	ErrNotFinite  = fault.ErrNotFinite // not a finite number of size at most 1e100
	ErrOutcome    = fault.ErrOutcome   // not an outcome of the model
	ErrWeight     = fault.ErrWeight
	ErrCheckpoint = fault.ErrCheckpoint // stored state cannot be read
	ErrMismatch   = fault.ErrMismatch   // stored state was made with other settings
)

// Reasons why the rows have no answer.
var (
	ErrTooFewRows     = fault.ErrTooFewRows
	ErrTooFewClusters = fault.ErrTooFewClusters
	ErrTooFewPaths    = fault.ErrTooFewPaths
	ErrSeparated      = fault.ErrSeparated // the terms predict the outcome so well that none has an estimate
	ErrMassPoint      = fault.ErrMassPoint // the fit lies on an atom of the outcome
	ErrNoMinimum      = fault.ErrNoMinimum
	ErrDiverged       = fault.ErrDiverged
	ErrOrdered        = fault.ErrOrdered    // a stream has drifted too far for one pass
	ErrNoInterval     = fault.ErrNoInterval // the rows cannot show the error of a combination
)

// A DataError locates a bad value. It has these fields:
//
//	Row     int     // from zero, within the rows passed to the call
//	Column  string  // a name from Config.Names, or Y, Weight or Offset
//	Feature int     // the column's index in X, or -1 if it is not in X
//	Value   float64
//	Err     error   // wraps ErrNotFinite, ErrOutcome or ErrWeight, and is what Unwrap returns
type DataError = rows.DataError
