package fold

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// A Solution is what a fold needs to know of the fit, in the fold's coordinates.
type Solution struct {
	// ToWhite is the change to coordinates in which the information, the sum of all shares, is the identity.
	ToWhite dense.Matrix
	// Influence turns a score in those coordinates into minus the change that it makes to the coefficients.
	Influence dense.Matrix
	// Design, if it has columns, is what Influence would be if the information were the Hessian.
	Design dense.Matrix
	// GradientChange is what the move from the fold's point to the estimate adds to the total score.
	GradientChange []float64
	// Errors has rows whose outer products add up to the variance of the total score's own error, if it is an estimate.
	Errors      dense.Matrix
	Shares      family.ShareKind
	Rows, MaxDF float64
}

// Finish corrects the scores for leverage, and uses f up.
func (f *Fold) Finish(boot *Bootstrap, s Solution) (*Variance, error) {
	g := boot.ops()
	f.regressors = dense.Matrix{}
	f.Rebase(g, s.ToWhite)
	f.Move(g, g.ApplyT(s.ToWhite, s.GradientChange))
	v := &Variance{boot: boot, clustered: f.clustered, maxDF: s.MaxDF, rowsPerUnit: 1, influence: s.Influence, design: s.Design,
		keys:      make([]uint64, 0, f.scores.Rows+len(f.heavy.keys)),
		leverages: newLeverages(g, f.Rank(), len(f.heavy.keys)+f.moments.Rows)}
	for slot := range f.scores.Rows {
		v.keys = append(v.keys, f.slotKey(slot))
	}
	var ok bool
	if f.clustered {
		ok = v.takeClusters(f, s.Shares)
		v.rowsPerUnit = s.Rows / v.units
	} else {
		ok = v.takeRows(f, s.Shares, s.Rows)
	}
	if ok && s.Errors.Rows > 0 {
		v.takeErrors(g.Product(s.Errors, s.ToWhite))
	}
	if !ok || !v.normalise() {
		return nil, fault.Because(fault.ErrDiverged, "the scores, or their squares, are not finite; rescale the data")
	}
	return v, nil
}

// takeErrors counts each error as one more unit. So they widen every kind of
// interval, and cut the degrees of freedom if they carry much of the variance.
func (v *Variance) takeErrors(errors dense.Matrix) {
	v.scores, v.keys = dense.WithRows(v.scores, errors), append(v.keys, errorKeys(errors.Rows)...)
	if !v.clustered {
		v.leverages.ops.AddGram(v.squares, errors)
		dense.Mirror(v.squares)
	}
}

// errorKeys are those of no slot.
func errorKeys(count int) (keys []uint64) {
	for i := range uint64(count) {
		keys = append(keys, Slots+i)
	}
	return keys
}

func (v *Variance) takeRows(f *Fold, kind family.ShareKind, rows float64) bool {
	heavy, l := &f.heavy, &v.leverages
	for i, key := range heavy.keys {
		score := heavy.scores.Row(i)
		if len(heavy.general) == 0 {
			l.addDirection(score, heavy.roots.Row(i), 1)
		} else if !l.addShare(score, heavy.general[i], kind) {
			return false
		}
		l.endUnit(0)
		lap := lapOf(key)
		slot, sign := lap.place(key)
		floats.Scale(sign, score)
		v.keys = append(v.keys, uint64(slot))
	}
	light := rows - float64(len(heavy.keys))
	if light > 0 {
		v.otherLightSquares, v.hasLight = 1/light, true
	}
	v.units = float64(len(heavy.keys)) + min(light, Slots)
	v.scores, v.squares = dense.WithRows(f.scores, heavy.scores), f.squares
	l.ops.AddGram(v.squares, heavy.scores)
	dense.Mirror(v.squares)
	return true
}

// maxEvenLeverage bounds the guess at a light cluster's leverage, which can be too high under a penalty.
const maxEvenLeverage = 0.5

func (v *Variance) takeClusters(f *Fold, kind family.ShareKind) bool {
	l := &v.leverages
	for _, rows := range f.rows {
		v.units += min(1, rows)
	}
	f.Centre(l.ops, nil)
	lightRows, lightShares := f.light()
	v.hasLight = floats.Sum(lightRows) > 0

	mean := make([]float64, f.Rank())
	for slot, lightShare := range lightShares {
		score := f.scores.Row(slot)
		switch s := f.shares[uint16(slot)]; {
		case s != nil:
			if !l.addShare(score, s, kind) {
				return false
			}
			l.endUnit(lightShare)
		case f.moments.Rows > 0 && f.masses[slot] > 0:
			l.addDirection(score, floats.ScaleTo(mean, 1/math.Sqrt(f.masses[slot]), f.moments.Row(slot)), 1)
			l.endUnit(lightShare)
		default:
			v.otherLightSquares += lightShare * lightShare
		}
	}

	// The leverage that no direction accounts for lies evenly over the light rows, and
	// over as many directions in each cluster as its rows can span.
	unexplained, rank := max(0, float64(f.Rank())-l.trace), float64(f.Rank())
	for slot, rows := range lightRows {
		if kind != family.AlongRow {
			rows = rank
		}
		span, hasMean := min(rows, rank), f.moments.Rows > 0 && f.masses[slot] > 0 && f.shares[uint16(slot)] == nil
		if hasMean {
			span-- // the direction of its mean is corrected already
		}
		root := math.Sqrt(1 - min(maxEvenLeverage, unexplained*lightShares[slot]/max(1, span)))
		if lightShares[slot] = 1 / root; hasMean {
			score, moment := f.scores.Row(slot), f.moments.Row(slot)
			floats.AddScaled(score, (root-1)*floats.Dot(moment, score)/max(negligible, floats.Dot(moment, moment)), moment)
		}
	}
	l.ops.Scale(dense.Wide(f.scores), lightShares, dense.Wide(f.scores))
	v.scores = f.scores
	return true
}

// light returns each slot's rows that are in no share, and their part of all such rows.
func (f *Fold) light() (rows, shares []float64) {
	rows, shares = slices.Clone(f.rows), make([]float64, len(f.rows))
	for slot, s := range f.shares {
		rows[slot] = max(0, rows[slot]-s.rows)
	}
	if all := floats.Sum(rows); all > 0 {
		floats.ScaleTo(shares, 1/all, rows)
	}
	return rows, shares
}

// Centre makes the clusters' scores add up to the gradient, which is zero if nil. What is missing is
// the light rows' part of the last move, so they get it in proportion. A stream must do this after
// each move, since a cluster that comes later has no part in it.
func (f *Fold) Centre(g dense.Algebra, gradient []float64) {
	if f.IsMultiplied() {
		return // the slots hold only some of the scores
	}
	f.unpack()
	missing, minusOnes := dense.WideVector(dense.Vector(f.Rank())), make([]float64, f.scores.Rows)
	copy(missing, gradient)
	dense.Fill(minusOnes, -1)
	g.AddRows(missing, minusOnes, dense.Wide(f.scores))
	_, shares := f.light()
	g.AXPY(dense.Wide(f.scores), shares, dense.Matrix{Data: missing, Rows: f.scores.Rows, Cols: len(missing)})
}
