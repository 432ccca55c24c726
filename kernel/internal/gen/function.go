package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// A function is one kernel under construction, for one target and element size.
type function struct {
	isa
	target
	pool *pool

	symbol string
	size   int // bytes in an element
	params []param
	text   strings.Builder
	labels int

	usedGPRs  int
	freeVregs []vreg
	copies    int // vectors in each value; see wide.go
}

type param struct {
	name, typ    string
	offset, size int
}

func newFunction(t target, p *pool, symbol string, size int) *function {
	f := &function{target: t, pool: p, symbol: symbol, size: size}
	f.isa = t.bind(f)
	for r := t.vregs - 1; r >= 0; r-- {
		f.freeVregs = append(f.freeVregs, vreg(r))
	}
	return f
}

// declare appends parameters of one type. T stands for the element type.
func (f *function) declare(names, typ string) {
	typ = strings.ReplaceAll(typ, "T", fmt.Sprint("float", 8*f.size))
	size := 8
	if typ == "float32" {
		size = 4
	}
	for name := range strings.FieldsSeq(names) {
		f.params = append(f.params, param{name, typ, f.argBytes(), size})
	}
}

func (f *function) argBytes() int {
	if len(f.params) == 0 {
		return 0
	}
	last := f.params[len(f.params)-1]
	return last.offset + last.size
}

func (f *function) slot(a arg) string {
	p := f.params[slices.IndexFunc(f.params, func(p param) bool { return p.name == string(a) })]
	return fmt.Sprintf("%s+%d(FP)", p.name, p.offset)
}

func (f *function) emit(format string, args ...any) {
	fmt.Fprintf(&f.text, "\t"+format+"\n", args...)
}

func (f *function) newLabel(purpose string) string {
	f.labels++
	return fmt.Sprint(purpose, f.labels)
}

func (f *function) place(label string) { fmt.Fprintf(&f.text, "%s:\n", label) }
func (f *function) jump(label string)  { f.emit("JMP %s", label) }

// reg takes a general register for the rest of the function.
func (f *function) reg() gpr {
	f.usedGPRs++
	return f.gprs[f.usedGPRs-1]
}

func (f *function) regWith(src scalar) gpr {
	r := f.reg()
	f.scalar(set, r, src)
	return r
}

// toBytes turns counts of elements into counts of bytes, in their slots.
func (f *function) toBytes(size int, args ...arg) {
	spare := f.gprs[f.usedGPRs]
	for _, a := range args {
		f.scalar(set, spare, a)
		f.scalar(times, spare, imm(size))
		f.scalar(set, a, spare)
	}
}

// repeat runs body, then again while "a c b" holds.
func (f *function) repeat(purpose string, a gpr, c condition, b scalar, body func()) {
	top := f.newLabel(purpose)
	f.place(top)
	body()
	f.branch(a, c, b, top)
}

// while runs body for as long as "a c b" holds, which may be never.
func (f *function) while(purpose string, a gpr, c condition, b scalar, body func()) {
	opposite := map[condition]condition{less: atLeast, atLeast: less, greater: atMost, atMost: greater}
	f.unless(a, opposite[c], b, func() { f.repeat(purpose, a, c, b, body) })
}

// unless skips body if "a c b" holds.
func (f *function) unless(a gpr, c condition, b scalar, body func()) {
	past := f.newLabel("skip")
	f.branch(a, c, b, past)
	body()
	f.place(past)
}

// eachRow runs body "rows" times.
func (f *function) eachRow(body func()) {
	left := f.regWith(arg("rows"))
	f.repeat("row", left, greater, imm(0), func() {
		body()
		f.scalar(minus, left, imm(1))
	})
}

// eachStrip runs body over "cols" bytes, advancing at by each of widths (in
// vectors) for as long as that width fits. It overwrites spare.
func (f *function) eachStrip(at, spare gpr, widths []int, body func()) {
	f.scalar(set, at, imm(0))
	for _, f.copies = range widths {
		top, past := f.newLabel("strip"), f.newLabel("past")
		step := imm(f.copies * f.vectorBytes)
		f.place(top)
		f.scalar(set, spare, at)
		f.scalar(plus, spare, step)
		f.branch(spare, greater, arg("cols"), past)
		body()
		f.scalar(plus, at, step)
		f.jump(top)
		f.place(past)
	}
}

// either runs yes if "a c b" holds, and no otherwise. The general registers
// that one of them takes are free again afterwards.
func (f *function) either(a gpr, c condition, b scalar, yes, no func()) {
	holds, done, used := f.newLabel("holds"), f.newLabel("done"), f.usedGPRs
	f.branch(a, c, b, holds)
	no()
	f.usedGPRs = used
	f.jump(done)
	f.place(holds)
	yes()
	f.usedGPRs = used
	f.place(done)
}

// maxNarrowVectors is the widest row that gets code of its own. Up to here, a
// loop over strips would cost more than the arithmetic.
const maxNarrowVectors = 4

// byRowWidth emits rows once for each narrow value of "cols", and once for all
// the others. rows receives a function that does the work of eachStrip, without
// a loop if the row is narrow. It overwrites spare.
func (f *function) byRowWidth(at, spare gpr, rows func(narrow bool, eachStrip func(body func()))) {
	f.scalar(set, at, imm(0))
	f.scalar(set, spare, arg("cols"))
	var from func(vectors int)
	from = func(vectors int) {
		if vectors > maxNarrowVectors {
			rows(false, func(body func()) { f.eachStrip(at, spare, f.anyWidth(), body) })
			return
		}
		f.either(spare, greater, imm(vectors*f.vectorBytes), func() { from(vectors + 1) }, func() {
			rows(true, func(body func()) {
				f.copies = vectors
				body()
			})
		})
	}
	from(1)
}

// prefetchStrip asks for the cache lines of the f.copies vectors at src.
func (f *function) prefetchStrip(src mem) {
	for offset := 0; offset < f.copies*f.vectorBytes; offset += abi.CacheLine {
		f.prefetch(src.plus(offset))
	}
}

// anyWidth covers every whole number of vectors.
func (f *function) anyWidth() []int { return []int{f.strip, 1} }

// lanes is the number of elements in a vector.
func (f *function) lanes() int { return f.vectorBytes / f.size }

// pick chooses between the float32 and the float64 form of something.
func pick[V any](f *function, single, double V) V {
	if f.size == 4 {
		return single
	}
	return double
}

func (f *function) floatBits(v float64) uint64 {
	return pick(f, uint64(math.Float32bits(float32(v))), math.Float64bits(v))
}

// pattern returns the symbol of a vector whose words, of the given size, are word(0), word(1), ...
func (f *function) pattern(size int, word func(i int) uint64) string {
	var data []byte
	for i := range f.vectorBytes / size {
		data = append(data, binary.LittleEndian.AppendUint64(nil, word(i))[:size]...)
	}
	return f.pool.symbol(string(data))
}

// laneBits returns the symbol of the mask bits that belong to a strip's i-th vector.
func (f *function) laneBits(i int) string {
	return f.pattern(f.size, func(lane int) uint64 { return 1 << (i*f.lanes() + lane) })
}

// A pool holds the constant vectors of one assembly file.
type pool struct{ vectors []string }

func (p *pool) symbol(data string) string {
	at := slices.Index(p.vectors, data)
	if at < 0 {
		at = len(p.vectors)
		p.vectors = append(p.vectors, data)
	}
	return fmt.Sprintf("constants<>+%d(SB)", at*len(data))
}

func (p *pool) String() string {
	data := []byte(strings.Join(p.vectors, ""))
	if len(data) == 0 {
		return ""
	}
	var out strings.Builder
	for at := 0; at < len(data); at += 8 {
		fmt.Fprintf(&out, "DATA constants<>+%d(SB)/8, $%#016x\n", at, binary.LittleEndian.Uint64(data[at:]))
	}
	fmt.Fprintf(&out, "GLOBL constants<>(SB), RODATA|NOPTR, $%d\n", len(data))
	return out.String()
}
