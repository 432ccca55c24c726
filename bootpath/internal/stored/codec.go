// Package stored reads and writes the stored forms of package bootpath. One
// function describes a value's layout for both directions, so they cannot disagree.
//
// A stored form is an eight-byte kind, a format number, a body and the CRC-32C of
// all that. Every number is 64 bits, little-endian, except the 32-bit checksum.
// The file format1.go reads what format 1 laid out differently.
package stored

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// Format is the one that Seal writes. Open reads all earlier ones too.
const Format = 2

// MaxCount bounds the counters in stored state, far above any real stream.
const MaxCount = 1 << 53

const checksumBytes = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Codec moves values to or from bytes. After an error it reads only zeros.
type Codec struct {
	data    []byte
	reading bool
	format  uint64
	sum     uint32
	err     error
	// measuring makes writing count its bytes in size, and keep none.
	measuring bool
	size      int64
}

// Size returns the number of bytes that Seal would give.
func Size(kind string, layout func(*Codec)) int64 {
	c := &Codec{measuring: true, size: int64(len(kind)) + 8 + checksumBytes, format: Format}
	layout(c)
	return c.size
}

// Seal returns the stored form of what layout describes. It measures that first,
// since a buffer that grew as it went would take several times the memory.
func Seal(kind string, layout func(*Codec)) []byte {
	return SealSized(kind, Size(kind, layout), layout)
}

// SealSized is Seal for a caller that knows the Size.
func SealSized(kind string, size int64, layout func(*Codec)) []byte {
	c := &Codec{data: binary.LittleEndian.AppendUint64(append(make([]byte, 0, size), kind...), Format), format: Format}
	layout(c)
	return binary.LittleEndian.AppendUint32(c.data, crc32.Checksum(c.data, castagnoli))
}

// Open checks a stored form, and reads it into what layout describes.
func Open(kind string, data []byte, layout func(*Codec)) error {
	end := len(data) - checksumBytes
	switch {
	case end < len(kind)+8:
		return errors.New("it is cut short")
	case string(data[:len(kind)]) != kind:
		return errors.New("it is some other kind of data")
	case binary.LittleEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli):
		return errors.New("its checksum is wrong, so it was cut short or damaged")
	}
	c := &Codec{data: data[len(kind):end], reading: true, sum: binary.LittleEndian.Uint32(data[end:])}
	if c.Uint64(&c.format); c.format < 1 || c.format > Format {
		return fmt.Errorf("it has format %d, and this release reads formats 1 to %d", c.format, Format)
	}
	layout(c)
	c.Check(len(c.data) == 0, "length")
	return c.err
}

// Reading reports whether values are being filled in.
func (c *Codec) Reading() bool { return c.reading }

// Format returns the format of the bytes.
func (c *Codec) Format() int { return int(c.format) }

// Checksum returns that of the bytes that are being read.
func (c *Codec) Checksum() uint64 { return uint64(c.sum) }

// OK reports whether no error has occurred.
func (c *Codec) OK() bool { return c.err == nil }

// Fail records err, unless it is nil or an error is recorded already.
func (c *Codec) Fail(err error) {
	if c.err == nil && err != nil && c.reading {
		c.err, c.data = err, nil
	}
}

// Check fails, naming what was read, unless valid.
func (c *Codec) Check(valid bool, what string) {
	if !valid {
		c.Fail(fmt.Errorf("its %s is impossible", what))
	}
}

// Appendix reports whether a last part follows, which most stored forms lack and so spend no bytes on.
// It returns present when writing.
func (c *Codec) Appendix(present bool) bool {
	if c.reading {
		return c.format > 1 && len(c.data) > 0
	}
	return present
}

// Uint64 moves v.
func (c *Codec) Uint64(v *uint64) {
	if c.measuring {
		c.size += 8
		return
	}
	if !c.reading {
		c.data = binary.LittleEndian.AppendUint64(c.data, *v)
		return
	}
	*v = 0
	if c.Check(len(c.data) >= 8, "length"); c.err == nil {
		*v, c.data = binary.LittleEndian.Uint64(c.data), c.data[8:]
	}
}

// Int moves v, which must lie between 0 and limit.
func Int[I ~int | ~int64](c *Codec, v *I, limit I) {
	word := uint64(*v)
	c.Uint64(&word)
	if c.Check(word <= uint64(limit), "count"); c.reading {
		*v = 0
		if c.err == nil {
			*v = I(word)
		}
	}
}

// Len moves the length of a list whose items take at least words numbers each.
func (c *Codec) Len(n, words int) int {
	Int(c, &n, math.MaxInt32)
	return c.Room(n, words)
}

// Room returns n, unless the bytes left to read cannot hold n items of that
// many numbers each. Then it fails and returns zero.
func (c *Codec) Room(n, words int) int {
	if c.Check(n <= len(c.data)/8/max(1, words), "length"); c.err != nil {
		return 0
	}
	return n
}

// Bool moves each of values.
func (c *Codec) Bool(values ...*bool) {
	for _, v := range values {
		word := 0
		if *v {
			word = 1
		}
		if Int(c, &word, 1); c.reading {
			*v = word == 1
		}
	}
}

// Float moves each of values, which must be finite.
func (c *Codec) Float(values ...*float64) {
	for _, v := range values {
		c.AnyFloat(v)
		c.Check(!math.IsNaN(*v) && !math.IsInf(*v, 0), "number")
	}
}

// AnyFloat moves each of values, NaN included.
func (c *Codec) AnyFloat(values ...*float64) {
	for _, v := range values {
		bits := math.Float64bits(*v)
		if c.Uint64(&bits); c.reading {
			*v = math.Float64frombits(bits)
		}
	}
}

// Floats moves the elements of values, which must be finite.
func (c *Codec) Floats(values []float64) {
	c.AnyFloats(values)
	c.Check(!c.reading || dense.Finite(values...), "number")
}

// AnyFloats moves the elements of values, NaN included.
func (c *Codec) AnyFloats(values []float64) {
	if c.measuring {
		c.size += 8 * int64(len(values))
		return
	}
	if !c.reading {
		data := c.data // a local needs no write barrier
		for _, v := range values {
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
		}
		c.data = data
		return
	}
	if c.Check(len(c.data) >= 8*len(values), "length"); c.err == nil {
		for i := range values {
			values[i] = math.Float64frombits(binary.LittleEndian.Uint64(c.data[8*i:]))
		}
		c.data = c.data[8*len(values):]
	}
}

// String moves v.
func (c *Codec) String(v *string) {
	n := len(*v)
	Int(c, &n, max(0, len(c.data)-8))
	switch {
	case c.reading:
		*v, c.data = string(c.data[:n]), c.data[n:]
	case c.measuring:
		c.size += int64(n)
	default:
		c.data = append(c.data, *v...)
	}
}

// List moves a list's length, and then each item, which takes at least one number.
func List[E any](c *Codec, list *[]E, item func(*E)) {
	if n := c.Len(len(*list), 1); c.reading {
		*list = make([]E, n)
	}
	for i := range *list {
		item(&(*list)[i])
	}
}
