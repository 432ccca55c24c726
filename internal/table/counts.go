package table

// Counts says what became of the rows below the header. Blank lines are not rows.
type Counts struct {
	Read, Missing, ZeroWeight int64
}

// Used returns the number of rows that were not left out.
func (c Counts) Used() int64 { return c.Read - c.Missing - c.ZeroWeight }

func (c Counts) plus(d Counts) Counts {
	return Counts{c.Read + d.Read, c.Missing + d.Missing, c.ZeroWeight + d.ZeroWeight}
}

// beyond leaves out the rows that were skipped. An input that comes again may have been cleaned of the rows that were left out.
func (c Counts) beyond(skipped Counts) Counts {
	missing, zeroWeight := max(0, c.Missing-skipped.Missing), max(0, c.ZeroWeight-skipped.ZeroWeight)
	return Counts{c.Used() - skipped.Used() + missing + zeroWeight, missing, zeroWeight}
}

func (c *Counts) add(isIncomplete, hasZeroWeight bool) {
	if c.Read++; isIncomplete {
		c.Missing++
	} else if hasZeroWeight {
		c.ZeroWeight++
	}
}

// InputCounts are the counts of all outcomes together, in which a row is used if any outcome uses it, and those of each.
type InputCounts struct {
	Counts
	// ByOutcome is empty if there is only one.
	ByOutcome []Counts `json:",omitempty"`
}

// Of returns the counts of one outcome.
func (c InputCounts) Of(outcome int) Counts {
	if outcome < len(c.ByOutcome) {
		return c.ByOutcome[outcome]
	}
	return c.Counts
}

// Plus returns the sum of two counts.
func (c InputCounts) Plus(d InputCounts) InputCounts { return c.combine(d, Counts.plus) }

func (c InputCounts) combine(d InputCounts, op func(Counts, Counts) Counts) InputCounts {
	out := InputCounts{Counts: op(c.Counts, d.Counts)}
	for k := range max(len(c.ByOutcome), len(d.ByOutcome)) {
		out.ByOutcome = append(out.ByOutcome, op(c.Of(k), d.Of(k)))
	}
	return out
}
