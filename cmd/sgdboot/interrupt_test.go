//go:build linux || darwin

package main

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

// fitFromPipe closes a real pipe after text. If interrupt is true, a signal follows a moment later.
func fitFromPipe(t *testing.T, text string, interrupt bool) outcome {
	reading, writing, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reading.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var out, notes strings.Builder
	// The first interim result shows that the command is reading, however busy the machine is.
	started := make(chan struct{}, 1)
	go func() {
		_, _ = io.WriteString(writing, text)
		select {
		case <-started:
		case <-ctx.Done():
		}
		if _ = writing.Close(); interrupt {
			time.AfterFunc(10*time.Millisecond, cancel)
		}
	}()
	status := run(&console{ctx, reading, io.MultiWriter(&out, notifier(started)), &notes},
		strings.Fields("fit - --paths 255 --format json --every 1500 "+streamFlags))
	return outcome{status, out.String(), notes.String()}
}

// A notifier signals that something was written.
type notifier chan struct{}

func (n notifier) Write(data []byte) (int, error) {
	select {
	case n <- struct{}{}:
	default:
	}
	return len(data), nil
}

func TestLastRowWithoutALineEndCountsUnlessASignalCutIt(t *testing.T) {
	text := file(salesHeader, sales(1500))
	if r := fitFromPipe(t, text+"1,2,a", false).last(t); r.N != 1501 {
		t.Errorf("a whole input gave %d rows", r.N)
	}
	for _, cut := range []string{"1,2,a", "1,2", "1,2,\"a\n"} {
		if r := fitFromPipe(t, text+cut, true).last(t); r.N != 1500 {
			t.Errorf("cut at %q: got %d rows", cut, r.N)
		}
	}
}

func TestSignalThatCutsGzipKeepsTheWholeRows(t *testing.T) {
	zipped := gzipText(t, file(salesHeader, sales(2900)))
	zipped = zipped[:len(zipped)-100]
	if r := fitFromPipe(t, zipped, true).last(t); r.N < 1500 || r.N >= 2900 {
		t.Errorf("got %d rows", r.N)
	}
	if o := fitFromPipe(t, zipped, false); o.status != failed || !strings.Contains(o.err, "unexpected EOF") {
		t.Errorf("without a signal: %+v", o)
	}
}
