package fitting

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/table"
)

// A tag starts the file. Then come a line of JSON, the state of each stream, and the SHA-256 of all before it.
const (
	checkpointTag = "sgdboot fit checkpoint 2\n"
	// format1Tag marks a checkpoint of one stream, whose JSON has only its Design and Counts.
	format1Tag = "sgdboot fit checkpoint 1\n"
)

// maxCheckpointBytes leaves 256 MiB beside the largest state, which holds all levels and 100,000 runs.
const maxCheckpointBytes = min(bootpath.MaxStoredBytes+256<<20, math.MaxInt)

// A checkpoint is the state of some streams with what it takes to read more rows the same way.
type checkpoint struct {
	// Settings is nil in format 1.
	Settings *Settings
	// Horizon is the last that the user gave, or zero.
	Horizon int64 `json:",omitempty"`
	// Designs has an element for each outcome.
	Designs []*table.Design
	Counts  table.InputCounts
	Runs    []table.Fingerprint

	// states has an element for each outcome and quantile, which is empty if the outcome has had no row.
	states [][]byte
	// checksum identifies a file that was loaded.
	checksum string
}

// A checkpointHeader is a file's line of JSON.
type checkpointHeader struct {
	checkpoint
	Sizes []int
	// Design is that of format 1.
	Design *table.Design `json:",omitempty"`
}

// write makes no copy of the states, which may take gigabytes.
func (c *checkpoint) write(w io.Writer) error {
	h := checkpointHeader{checkpoint: *c}
	for _, state := range c.states {
		h.Sizes = append(h.Sizes, len(state))
	}
	header, err := json.Marshal(h)
	if err != nil {
		return err
	}
	header = slices.Concat([]byte(checkpointTag), header, []byte{'\n'})
	if size := int64(len(header)) + c.stateBytes() + sha256.Size; size > maxCheckpointBytes {
		return fmt.Errorf("it would have %d bytes, and the limit is %d", size, int64(maxCheckpointBytes))
	}
	sum := sha256.New()
	for _, part := range append([][]byte{header}, c.states...) {
		if _, err := io.MultiWriter(w, sum).Write(part); err != nil {
			return err
		}
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// loadCheckpoint returns nil if there is no such file.
func loadCheckpoint(path string) (*checkpoint, error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxCheckpointBytes {
		return nil, fmt.Errorf("%s is larger than a checkpoint's limit of %d bytes", path, int64(maxCheckpointBytes))
	}
	tag := make([]byte, len(checkpointTag))
	if _, err := file.ReadAt(tag, 0); err != nil || string(tag) != checkpointTag && string(tag) != format1Tag {
		return nil, fmt.Errorf("%s is not a checkpoint of this version of sgdboot fit", path)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, err
	}
	h, end := new(checkpointHeader), max(len(tag), len(data)-sha256.Size)
	header, states, _ := bytes.Cut(data[len(tag):end], []byte{'\n'})
	if sum := sha256.Sum256(data[:end]); !bytes.Equal(sum[:], data[end:]) || json.Unmarshal(header, h) != nil || !h.cut(states, string(tag) == format1Tag) {
		return nil, fmt.Errorf("the checkpoint %s is cut or damaged", path)
	}
	h.checksum = string(data[end:])
	return &h.checkpoint, nil
}

// cut divides the states among the streams, and reports whether they fit the header.
func (h *checkpointHeader) cut(states []byte, isFormat1 bool) bool {
	perOutcome := 1
	if h.Settings != nil {
		perOutcome = len(h.Settings.taus())
	} else if isFormat1 {
		h.Designs, h.Sizes = []*table.Design{h.Design}, []int{len(states)}
	}
	for _, size := range h.Sizes {
		if size < 0 || size > len(states) {
			return false
		}
		h.states, states = append(h.states, states[:size]), states[size:]
	}
	return len(h.states) > 0 && len(h.states) == perOutcome*len(h.Designs) && !slices.Contains(h.Designs, nil)
}

func (c *checkpoint) stateBytes() (size int64) {
	for _, state := range c.states {
		size += int64(len(state))
	}
	return size
}

// largeStateBytes is the size from which a collection takes little time beside a save.
const largeStateBytes = 16 << 20

// release frees the states' bytes. A collector that has seen them beside the
// stream would let the heap grow to twice their sum, or four times the state.
func (c *checkpoint) release() {
	isLarge := c.stateBytes() >= largeStateBytes
	clear(c.states)
	if isLarge {
		runtime.GC()
	}
}

// unrecognisable returns how many rows have no fingerprint, because format 1 stored them.
func (c *checkpoint) unrecognisable() int64 {
	rows := c.Counts.Used()
	for _, run := range c.Runs {
		rows -= run.Counts.Used()
	}
	return rows
}

// describeRows gives the rows in the fit and, if some were left out, the number that tells a user where the input stopped.
func describeRows(c table.Counts) string {
	if c.Read == c.Used() {
		return fmt.Sprintf("%d rows", c.Read)
	}
	return fmt.Sprintf("%d rows, of %d that were read", c.Used(), c.Read)
}
