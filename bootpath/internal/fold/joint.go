package fold

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A Joint lines up the scores of several fits to the same units, which gives the covariances between the
// fits. Its units are the keys of the multipliers: a slot of rows, a cluster or a group of clusters.
type Joint struct {
	parts []*Variance
	keys  []uint64
	// changes holds, for each part, each unit's change to each of its coefficients.
	changes []dense.Matrix
	// regrouped marks the parts whose clusters had their own slots, and had to join the groups of the others.
	regrouped []bool
}

// isGrouped relies on no cluster having the key zero, which is the first group's.
func (v *Variance) isGrouped() bool { return v.clustered && v.keys[0] == 0 }

// Join lines up fits that have the same multipliers, and that all have clusters or all have none.
func Join(parts []*Variance) *Joint {
	j := &Joint{parts: parts, changes: make([]dense.Matrix, len(parts)), regrouped: make([]bool, len(parts))}
	keyOf := func(key uint64) uint64 { return key }
	unitOf := j.numberUnits(keyOf)
	grouped := len(j.keys) > Slots
	for _, v := range parts {
		grouped = grouped || v.isGrouped()
	}
	if grouped {
		keyOf = func(key uint64) uint64 { return uint64(groupOf(key)) }
		unitOf = j.numberUnits(keyOf)
	}
	for k, v := range parts {
		// A heavy row joins its slot here, with the sign that it already has.
		g, scores := v.leverages.ops, dense.New(len(j.keys), v.scores.Cols)
		for i, key := range v.keys {
			floats.Add(scores.Row(unitOf[keyOf(key)]), v.scores.Row(i))
		}
		j.regrouped[k] = grouped && !v.isGrouped()
		toChanges := dense.Transposed(v.influence)
		if !v.clustered || j.regrouped[k] {
			toChanges = g.Product(recolouring(g, g.Gram(scores), v.allSquares()), toChanges)
		}
		j.changes[k] = g.Product(scores, toChanges)
	}
	return j
}

// numberUnits sets the keys to those of all parts, and returns the place of each.
func (j *Joint) numberUnits(keyOf func(uint64) uint64) map[uint64]int {
	unitOf := map[uint64]int{}
	j.keys = nil
	for _, v := range j.parts {
		for _, key := range v.keys {
			if _, known := unitOf[keyOf(key)]; !known {
				unitOf[keyOf(key)], j.keys = len(j.keys), append(j.keys, keyOf(key))
			}
		}
	}
	return unitOf
}

// recolouring returns the matrix, near the identity, that gives scores with the squares have the squares want.
// Sums of random units have slightly the wrong squares. Beside a fit's own exact variance, that
// error would swamp the variance of a difference between two fits that nearly agree, or make it negative.
func recolouring(g dense.Algebra, have, want dense.Matrix) dense.Matrix {
	return g.Product(g.Power(have, -0.5), g.Power(want, 0.5))
}

// Changes returns each unit's change to some combinations of one part's coefficients. It has
// a row for each row of a. The product of two such rows, of any parts, is their covariance.
func (j *Joint) Changes(part int, a dense.Matrix) dense.Matrix {
	return dense.Transposed(j.parts[part].leverages.ops.Product(j.changes[part], dense.Transposed(a)))
}

// DF returns the most degrees of freedom that a combination with these changes can have.
func (j *Joint) DF(changes []float64) float64 {
	size, fourth := floats.Norm(changes, 2), 0.0
	for _, t := range changes {
		share := (t / size) * (t / size)
		fourth += share * share
	}
	return max(1, FewEventsDF(fourth, float64(len(changes))))
}

// Regrouped reports whether a part's own replicates have other multipliers than the rest.
func (j *Joint) Regrouped(part int) bool { return j.regrouped[part] }

// Deviations returns replicates of a regrouped part that are paired with those of the rest.
func (j *Joint) Deviations(part int) dense.Matrix {
	return dense.Scaled(-1, j.parts[part].boot.multiply(j.changes[part], j.keys, 64))
}
