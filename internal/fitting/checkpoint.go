package fitting

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/table"
)

// checkpointTag starts the file. Then come a line of JSON, the engine's state, and the SHA-256 of all before it.
const checkpointTag = "sgdboot fit checkpoint 1\n"

// A checkpoint is the engine's state with what it takes to read more rows the same way.
type checkpoint struct {
	Design table.Design
	Counts table.Counts
	state  []byte
}

func (c *checkpoint) save(path string) error {
	header, err := json.Marshal(c)
	if err != nil {
		return err
	}
	data := bytes.Join([][]byte{[]byte(checkpointTag), header, {'\n'}, c.state}, nil)
	sum := sha256.Sum256(data)
	if err := replaceFile(path, append(data, sum[:]...)); err != nil {
		return fmt.Errorf("saving the checkpoint %s: %w", path, err)
	}
	return nil
}

// replaceFile leaves the old file whole until the new one is on disk. Only its owner may read that.
func replaceFile(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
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
	if info.Size() > bootpath.MaxStoredBytes {
		return nil, fmt.Errorf("%s is larger than a checkpoint's limit of %d bytes", path, bootpath.MaxStoredBytes)
	}
	tag := make([]byte, len(checkpointTag))
	if _, err := file.ReadAt(tag, 0); err != nil || string(tag) != checkpointTag {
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
