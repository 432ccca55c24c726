package stored_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
)

const kind = "testkind"

type record struct {
	count  int
	flag   bool
	number float64
	vector [2]float64
	list   []uint64
	text   string
}

func (r *record) layout(c *stored.Codec) {
	stored.Int(c, &r.count, 9)
	c.Bool(&r.flag)
	c.Float(&r.number)
	c.Floats(r.vector[:])
	stored.List(c, &r.list, c.Uint64)
	c.String(&r.text)
}

var (
	sample = record{7, true, -1.5, [2]float64{2, 0}, []uint64{math.MaxUint64}, "héllo"}
	// words are sample's numbers, after the version.
	words = []uint64{2, 7, 1, 0xbff8 << 48, 0x4000 << 48, 0, 1, math.MaxUint64, 6}
)

func data(words []uint64, text string) []byte {
	data := []byte(kind)
	for _, word := range words {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	data = append(data, text...)
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

func TestTheFormatIsAsDocumented(t *testing.T) {
	want := data(words, sample.text)
	if got := stored.Seal(kind, sample.layout); !bytes.Equal(got, want) {
		t.Errorf("wrote %x, want %x", got, want)
	}
	var got record
	if err := stored.Open(kind, want, got.layout); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("read %+v, %v", got, err)
	}
}

func TestEveryCutAndFlippedBitIsRefused(t *testing.T) {
	data := data(words, sample.text)
	for bit := range 8 * len(data) {
		flipped := slices.Clone(data)
		flipped[bit/8] ^= 1 << (bit % 8)
		if stored.Open(kind, flipped, new(record).layout) == nil || stored.Open(kind, data[:bit/8], new(record).layout) == nil {
			t.Fatalf("damage at bit %d was not noticed", bit)
		}
	}
}

func TestImpossibleValuesAreRefused(t *testing.T) {
	for _, c := range []struct {
		at   int
		word uint64
		want string
	}{
		{0, 3, "format 3"},
		{1, 10, "count"},
		{1, math.MaxUint64, "count"},
		{2, 2, "count"},
		{3, math.Float64bits(math.Inf(1)), "number"},
		{5, math.Float64bits(math.NaN()), "number"},
		{6, math.MaxInt32, "length"},
		{8, 7, "count"},
		{8, 5, "length"},
	} {
		changed := slices.Clone(words)
		changed[c.at] = c.word
		if err := stored.Open(kind, data(changed, sample.text), new(record).layout); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("word %d set to %#x gave %v, want %q", c.at, c.word, err, c.want)
		}
	}
}

func TestAnyFloatsKeepsEveryBit(t *testing.T) {
	want, got := []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1)}, make([]float64, 3)
	err := stored.Open(kind, stored.Seal(kind, func(c *stored.Codec) { c.AnyFloats(want) }), func(c *stored.Codec) { c.AnyFloats(got) })
	if err != nil || !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }) {
		t.Errorf("got %v, %v", got, err)
	}
}
