package bootpath

// A consumer takes rows in blocks. Only the last block that it ever gets may be short.
type consumer interface {
	consume(rows batch) error
}

// A feed cuts rows into blocks at absolute row numbers, however they arrive.
// That is what makes every division of the input give the same bits.
type feed struct {
	plan    *plan
	pending batch
	key     uint64 // of the next row
	chunk   int    // rows to gather before the consumer gets them
}

func newFeed(p *plan) feed {
	return feed{plan: p, pending: newBatch(p.width, 0), chunk: p.chunkBlocks() * p.blockRows()}
}

// chunkBlocks is the number of blocks that make it worth starting the threads:
// about a millisecond's work, in at most 16 MB.
func (p *plan) chunkBlocks() int {
	if p.Threads == 1 {
		return 1
	}
	const multiplyAdds, bytes = 1 << 25, 16 << 20
	blocks := p.Threads * max(1, multiplyAdds/p.laneCount()/(p.width+8)/p.blockRows())
	return max(1, min(blocks, 64, p.rowsIn(bytes)/p.blockRows()))
}

func (f *feed) push(in *input, to consumer) error {
	for from := 0; from < in.x.Rows; {
		from = f.pending.take(f.plan, in, from, f.chunk, &f.key)
		if f.pending.len() == f.chunk {
			if err := f.flush(to); err != nil {
				return err
			}
		}
	}
	return nil
}

// flush hands over the whole blocks, and keeps the rest.
func (f *feed) flush(to consumer) error {
	rows := f.pending.len()
	whole := rows - rows%f.plan.blockRows()
	if whole == 0 {
		return nil
	}
	err := to.consume(f.pending.slice(0, whole))
	rest := f.pending.slice(whole, rows)
	f.pending.truncate(0)
	f.pending.addAll(rest)
	return err
}
