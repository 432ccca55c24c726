package table

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unsafe"
)

// spoolBytes is how much a spool keeps in memory.
var spoolBytes = 16 << 20

// A spool is an array that moves to a temporary file when it grows large. E holds no pointers.
type spool[E any] struct {
	held []byte
	file *os.File
	// siblings is how many other spools share its allowance of memory.
	siblings int
}

// asBytes is in the machine's own layout, which suits a file that only this process reads.
func asBytes[E any](values []E) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

func (s *spool[E]) append(values []E) (err error) {
	data := asBytes(values)
	if s.file == nil {
		if s.held = append(s.held, data...); len(s.held) <= spoolBytes/(1+s.siblings) {
			return nil
		}
		if s.file, err = os.CreateTemp("", "sgdboot-*"); err == nil {
			// Without a name, the file goes however the process ends. Windows refuses, and leaves it to close.
			_ = os.Remove(s.file.Name())
		}
		data, s.held = s.held, nil
	}
	if err == nil {
		_, err = s.file.Write(data)
	}
	if err != nil {
		return fmt.Errorf("spilling rows to disk: %w; set TMPDIR to a folder with room, or use --stream", err)
	}
	return nil
}

// read fills dst from the given element on. It is safe for concurrent use.
func (s *spool[E]) read(dst []E, from int64) error {
	if len(dst) == 0 {
		return nil
	}
	var all io.ReaderAt = s.file
	if s.file == nil {
		all = bytes.NewReader(s.held)
	}
	_, err := all.ReadAt(asBytes(dst), from*int64(unsafe.Sizeof(dst[0])))
	return err
}

// slice returns elements from to to-1 in dst's storage, or nil if the spool is empty.
func (s *spool[E]) slice(dst []E, from, to int) ([]E, error) {
	if s.file == nil && len(s.held) == 0 {
		return nil, nil
	}
	dst = resize(dst, to-from)
	return dst, s.read(dst, int64(from))
}

func (s *spool[E]) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
