package main

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// A laneMover is an isa that can move the lanes which some bits select.
type laneMover interface {
	// loadShuffles points table at whatever moveLanes needs for this direction.
	loadShuffles(table gpr, restoring bool)
	// loadPick prepares for moves of the lanes that bits select, and returns the registers that this takes.
	loadPick(bits mem, table, spare gpr) *value
	// moveLanes puts the selected lanes of src at the start of dst or, if restoring,
	// the first lanes of src into the selected ones of dst. It destroys src.
	moveLanes(dst, src vreg, pick *value, restoring bool)
}

// rowsPerPick is the number of rows that share the loading of a pick. It also hides
// that load's latency, on which the address of a store and hence later loads may wait.
const rowsPerPick = 4

// selectLanes is abi.Compress or abi.Restore.
func (f *function) selectLanes(restoring bool) {
	const fieldBytes = 2 // of an abi.Pick
	f.declare("packed theta", "*T")
	if restoring {
		f.declare("sum", "*T")
	}
	f.declare("picks", "*uint16")
	f.declare("rows cols ldp ld", "int")
	f.toBytes(f.size, "cols", "ldp", "ld")
	packed, theta, left := f.regWith(arg("packed")), f.regWith(arg("theta")), f.regWith(arg("rows"))
	ldp, ld := f.regWith(arg("ldp")), f.regWith(arg("ld"))
	// at is a vector's byte offset along a row. inWhole and inPacked go down from there.
	sum, picks, at, inWhole, inPacked, table := f.reg(), f.reg(), f.reg(), f.reg(), f.reg(), f.reg()
	if restoring {
		f.scalar(set, sum, arg("sum"))
	}
	mover := f.isa.(laneMover)
	mover.loadShuffles(table, restoring)
	f.copies = 1
	move := func(pick *value) {
		whole, part := mem{base: theta, index: inWhole}, mem{base: packed, index: inPacked}
		v := f.read(whole)
		if !restoring {
			mover.moveLanes(v.regs[0], v.regs[0], pick, false)
			f.write(part, v)
			return
		}
		moved := f.read(part)
		mover.moveLanes(v.regs[0], moved.regs[0], pick, true)
		f.release(moved)
		total := f.op(add, f.read(mem{base: sum, index: inWhole}), v.again())
		f.write(whole, v)
		f.write(mem{base: sum, index: inWhole}, total)
	}
	for _, rows := range []int{rowsPerPick, 1} {
		f.while("rows", left, atLeast, imm(rows), func() {
			f.scalar(set, at, imm(0))
			f.scalar(set, picks, arg("picks"))
			f.repeat("vector", at, less, arg("cols"), func() {
				pick := mover.loadPick(mem{base: picks}, table, inWhole)
				f.loadIndex(inPacked, mem{base: picks, offset: fieldBytes})
				f.scalar(set, inWhole, at)
				move(pick)
				for range rows - 1 {
					f.scalar(plus, inWhole, ld)
					f.scalar(plus, inPacked, ldp)
					move(pick)
				}
				f.release(pick)
				f.scalar(plus, picks, imm(2*fieldBytes))
				f.scalar(plus, at, imm(f.vectorBytes))
			})
			for range rows {
				f.scalar(plus, packed, ldp)
				f.scalar(plus, theta, ld)
				if restoring {
					f.scalar(plus, sum, ld)
				}
			}
			f.scalar(minus, left, imm(rows))
		})
	}
}

// noSource marks a part of a shuffle's result that nothing moves into.
const noSource = -1

// shuffles returns the symbol of a table with one vector for each value of the
// bits. A vector names the source of each of its parts, which have partBytes bytes.
func (f *function) shuffles(partBytes int, restoring bool) string {
	parts, symbol := f.size/partBytes, fmt.Sprintf("constants<>+%d(SB)", len(f.pool.vectors)*f.vectorBytes)
	for bits := range 1 << f.lanes() {
		sources, taken := slices.Repeat([]int{noSource}, f.lanes()*parts), 0
		for part := range sources {
			if bits>>(part/parts)&1 == 0 {
				continue
			}
			if restoring {
				sources[part] = taken
			} else {
				sources[taken] = part
			}
			taken++
		}
		var data []byte
		for _, source := range sources {
			data = append(data, binary.LittleEndian.AppendUint32(nil, uint32(source))[:partBytes]...)
		}
		f.pool.vectors = append(f.pool.vectors, string(data))
	}
	return symbol
}

// readShuffle returns the vector of a table from shuffles that belongs to the given bits.
func (f *function) readShuffle(bits mem, table, spare gpr) *value {
	f.loadIndex(spare, bits)
	f.scalar(times, spare, imm(f.vectorBytes))
	return f.read(mem{base: table, index: spare})
}

func (zmm) loadShuffles(gpr, bool) {}

// loadPick leaves the bits in K1, and takes no vector.
func (z zmm) loadPick(bits mem, _, _ gpr) *value {
	z.laneMask(bits, 0)
	return z.f.newValue(0)
}

func (z zmm) moveLanes(dst, src vreg, _ *value, restoring bool) {
	mnemonic := "VCOMPRESSP*"
	if restoring {
		mnemonic = "VEXPANDP*"
	}
	z.vector(mnemonic, src, "K1", dst)
}

func (y ymm) loadShuffles(table gpr, restoring bool) {
	y.plain("LEAQ", y.f.shuffles(4, restoring), table)
}

func (y ymm) loadPick(bits mem, table, spare gpr) *value { return y.f.readShuffle(bits, table, spare) }

func (y ymm) moveLanes(dst, src vreg, sources *value, restoring bool) {
	if restoring {
		y.vector("VPERMPS", src, sources.regs[0], src)
		// The sign bit of noSource keeps what dst holds.
		y.vector("VBLENDVPS", sources.regs[0], dst, src, dst)
	} else {
		y.vector("VPERMPS", src, sources.regs[0], dst)
	}
}

func (n arm) loadShuffles(table gpr, restoring bool) {
	n.f.emit("MOVD $%s, %s", n.f.shuffles(1, restoring), table)
}

func (n arm) loadPick(bits mem, table, spare gpr) *value { return n.f.readShuffle(bits, table, spare) }

// moveLanes relies on TBX to keep what dst holds where the source is out of range, as noSource is.
func (n arm) moveLanes(dst, src vreg, sources *value, _ bool) {
	n.f.emit("VTBX V%d.B16, [V%d.B16], V%d.B16", sources.regs[0], src, dst)
}
