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

// A tag starts the file. Then come a line of JSON, the engine's state, and the SHA-256 of all before it.
const (
	checkpointTag = "sgdboot fit checkpoint 2\n"
	// format1Tag marks a checkpoint without Runs.
	format1Tag = "sgdboot fit checkpoint 1\n"
)

// maxCheckpointBytes leaves 256 MiB beside the largest state, which holds all levels and 100,000 runs.
const maxCheckpointBytes = min(bootpath.MaxStoredBytes+256<<20, math.MaxInt)

// A checkpoint is the engine's state with what it takes to read more rows the same way.
type checkpoint struct {
	Design table.Design
	Counts table.Counts
	Runs   []table.Fingerprint
	state  []byte
}

// write makes no copy of the state, which may take gigabytes.
func (c *checkpoint) write(w io.Writer) error {
	header, err := json.Marshal(c)
	if err != nil {
		return err
	}
	header = slices.Concat([]byte(checkpointTag), header, []byte{'\n'})
	if size := int64(len(header)) + int64(len(c.state)) + sha256.Size; size > maxCheckpointBytes {
		return fmt.Errorf("it would have %d bytes, and the limit is %d", size, int64(maxCheckpointBytes))
	}
	sum := sha256.New()
	for _, part := range [][]byte{header, c.state} {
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
	c, end := new(checkpoint), max(len(tag), len(data)-sha256.Size)
	header, state, _ := bytes.Cut(data[len(tag):end], []byte{'\n'})
	if sum := sha256.Sum256(data[:end]); !bytes.Equal(sum[:], data[end:]) || json.Unmarshal(header, c) != nil {
		return nil, fmt.Errorf("the checkpoint %s is cut or damaged", path)
	}
	c.state = state
	return c, nil
}

// largeStateBytes is the size from which a collection takes little time beside a save.
const largeStateBytes = 16 << 20

// release frees the state's bytes. A collector that has seen them beside the
// stream would let the heap grow to twice their sum, or four times the state.
func (c *checkpoint) release() {
	isLarge := len(c.state) >= largeStateBytes
	if c.state = nil; isLarge {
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
