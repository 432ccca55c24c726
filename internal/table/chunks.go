package table

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// chunkBytes keeps a chunk and its numbers in the L2 cache.
const chunkBytes = 256 << 10

// A Pipe is an input whose writer may be stopped in the middle of a row.
type Pipe struct{ io.Reader }

// signalDelay is how long a pipe that ends inside a row waits for a signal. Ctrl-C
// reaches all of a pipeline, but a busy machine may run the writer's end well before
// our handler. Only input without a final line end waits, and a person hardly notices.
const signalDelay = 250 * time.Millisecond

// awaitSignal returns the context's error, if it has one within signalDelay.
func awaitSignal(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(signalDelay):
	}
	return ctx.Err()
}

// interruptible lets a read from an idle pipe end with its context.
type interruptible struct {
	ctx context.Context
	in  io.Reader
}

// Read may go on writing to p after it has returned the context's error.
func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = r.in.Read(p)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}

// decode undoes gzip, and follows a byte order mark.
func decode(in io.Reader) (io.Reader, error) {
	text := bufio.NewReaderSize(in, 64<<10)
	// An error from Peek comes again with the next Read.
	if magic, _ := text.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(text)
		if err != nil {
			return nil, fmt.Errorf("the input is not whole gzip: %w", err)
		}
		text = bufio.NewReader(unzipped)
	}
	if first, _ := text.Peek(1); len(first) == 1 && first[0] >= 0xef {
		return transform.NewReader(text, unicode.BOMOverride(transform.Nop)), nil
	}
	return text, nil
}

// A chunk holds whole rows, and ends in a line feed.
type chunk struct {
	text []byte
	line int64 // of the first row
}

// A chunker cuts its input between rows. It never waits for more input while it holds a whole row.
type chunker struct {
	in         io.Reader
	delimiters string // every candidate, until the header has chosen one
	rest       []byte
	lines      int64
	lastRead   int
	bareCR     bool // lines end in a carriage return alone
	err        error
	// interrupted, if not nil, tells an input that a signal has cut short from one that ends as it was written.
	interrupted func() error
}

// next reuses text's storage. After the last chunk it returns io.EOF.
func (c *chunker) next(text []byte) (chunk, error) {
	text = append(text[:0], c.rest...)
	end := 0
	for end == 0 {
		if c.err != nil {
			return chunk{}, c.err
		}
		text = c.fill(text)
		if c.interrupted != nil && c.endsEarly(text) {
			c.err = cmp.Or(c.interrupted(), c.err)
		}
		if errors.Is(c.err, io.EOF) && len(text) > 0 && text[len(text)-1] != '\n' {
			text = append(text, '\n')
		}
		end = wholeRows(text, c.delimiters)
		if len(text) > maxLineBytes && wholeRows(text[:maxLineBytes], c.delimiters) == 0 {
			end, c.err = 0, fmt.Errorf("line %d is longer than the limit of %d bytes, or opens a quote that is not closed", c.lines+1, maxLineBytes)
		} else if errors.Is(c.err, io.EOF) && end < len(text) {
			c.err = fmt.Errorf("line %d opens a quote that is not closed", c.lines+countLines(text[:end])+1)
		}
	}
	c.rest = append(c.rest[:0], text[end:]...)
	first := c.lines + 1
	c.lines += countLines(text[:end])
	return chunk{text[:end], first}, nil
}

// endsEarly reports whether the input has ended inside a row, or inside gzip.
func (c *chunker) endsEarly(text []byte) bool {
	return errors.Is(c.err, io.ErrUnexpectedEOF) || errors.Is(c.err, io.EOF) && wholeRows(text, c.delimiters) < len(text)
}

// fill appends what one read gives.
func (c *chunker) fill(text []byte) []byte {
	// A slow pipe gives a row at a time, and should not get a large buffer for each.
	size := min(max(4096, 4*c.lastRead), chunkBytes)
	text = slices.Grow(text, size)
	n, err := c.in.Read(text[len(text) : len(text)+size])
	text, c.lastRead, c.err = text[:len(text)+n], n, err
	if err != nil && !isEnd(err) {
		c.err = fmt.Errorf("reading after line %d: %w", c.lines, err)
	}
	if c.lines == 0 && !c.bareCR {
		c.bareCR = bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(bytes.TrimRight(text, "\r"), '\r') >= 0
	}
	for i := 0; c.bareCR && i < len(text); i++ {
		if text[i] == '\r' {
			text[i] = '\n'
		}
	}
	return text
}

func countLines(text []byte) int64 { return int64(bytes.Count(text, []byte{'\n'})) }

// wholeRows returns the position after the last line feed that is outside quotes.
func wholeRows(text []byte, delimiters string) int {
	end := 0
	for at := 0; ; {
		unquoted, _, found := bytes.Cut(text[at:], []byte{'"'})
		if i := bytes.LastIndexByte(unquoted, '\n'); i >= 0 {
			end = at + i + 1
		}
		if !found {
			return end
		}
		at += len(unquoted)
		if startsCell(text[:at], delimiters) {
			if at = closingQuote(text, at); at < 0 {
				return end
			}
		}
		at++
	}
}

// startsCell reports whether a quote after this text opens a cell. Elsewhere it is an inch mark.
func startsCell(before []byte, delimiters string) bool {
	for _, b := range slices.Backward(before) {
		if b == '\n' || strings.IndexByte(delimiters, b) >= 0 {
			return true
		}
		if !isPadding(b) {
			return false
		}
	}
	return true
}

// closingQuote returns the position of the quote that closes the one at open, or -1.
func closingQuote(text []byte, open int) int {
	for at := open + 1; at < len(text); at++ {
		if text[at] == '"' {
			if at+1 == len(text) || text[at+1] != '"' {
				return at
			}
			at++
		}
	}
	return -1
}
