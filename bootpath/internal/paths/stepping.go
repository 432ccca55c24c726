package paths

import "github.com/sgdboot/sgdboot/kernel"

// A method is a way to compute the paper's iterates. All give the same ones, up to rounding.
type method int

const (
	// byBatch projects a step's rows, scores them and updates theta. It suits every model.
	byBatch method = iota
	// lookingAhead projects several steps of one row together, and corrects each for the earlier ones.
	lookingAhead
	// shrinkingAhead does so for a model whose steps also shrink theta by one factor; see shrinkahead.go.
	shrinkingAhead
	// inOnePass is for steps of one row that act on every coefficient; see onepass.go.
	inOnePass
	// byCrossProducts is for least squares on long steps; see crossproducts.go.
	byCrossProducts
)

// stepping says how the lanes take their steps. Rounding depends on it, so it must not depend on the threads.
type stepping struct {
	method  method
	perStep bool // the rows of a step share a multiplier
	masked  bool // multipliers as bits
	// pulls says that a step has a part that is not along its rows.
	pulls bool
	// skipsDeadLanes says that a step leaves out the lanes whose multiplier is zero; see live.go.
	skipsDeadLanes bool
	// group is the number of rows that a panel takes at once.
	group int
}

func chooseStepping(s *Settings, perStep bool) stepping {
	loss, v := &s.Loss, &s.Loss.Vector
	c := stepping{perStep: perStep, masked: s.Law == kernel.TwoPoint && !loss.HasParams(),
		pulls: loss.ActsOnTheta() || v.Disturbance != 0, group: s.Batch}
	onKernels := loss.Score == nil && !loss.HasParams()
	switch {
	case s.Batch == 1 && !c.pulls:
		c.method, c.group = lookingAhead, lookAhead(len(s.Terms))
	case s.Batch == 1 && onKernels && shrinksAhead(s):
		c.method, c.group = shrinkingAhead, lookAhead(len(s.Terms))
	case s.Batch == 1 && onKernels && fitsOnePass(v):
		c.method, c.group = inOnePass, onePassRows
		if c.masked { // the masks of a whole block are drawn at once
			c.group = s.BlockRows()
		}
	case perStep && onKernels && !c.pulls:
		if v.Shape == kernel.Identity && crossProductsPay(s, c.masked) {
			c.method = byCrossProducts
		}
		// Cross products take no masks, so they always go with the live lanes.
		c.skipsDeadLanes = c.masked && (s.Batch >= minLiveBatch || c.method == byCrossProducts)
	}
	return c
}

// lookAhead is the number of rows to project together. Correcting a row costs
// half of that, against twice the coefficients for its step.
func lookAhead(terms int) int {
	const fewTerms, short, long = 24, 8, 16
	if terms < fewTerms {
		return short
	}
	return long
}
