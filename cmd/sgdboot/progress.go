package main

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A progress shows one stage at a time. It is silent unless it writes to a terminal.
type progress struct {
	terminal io.Writer // or nil

	mu    sync.Mutex
	stage string
	bar   *progressbar.ProgressBar
}

func newProgress(w io.Writer) *progress {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &progress{terminal: w}
	}
	return new(progress)
}

// show draws a spinner if total is -1.
func (p *progress) show(stage string, done, total int64, inBytes bool) {
	if p.terminal == nil || total == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil || stage != p.stage || done < p.bar.State().CurrentNum {
		p.erase()
		p.stage, p.bar = stage, progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.terminal),
			progressbar.OptionSetDescription(stage), progressbar.OptionShowBytes(inBytes), progressbar.OptionClearOnFinish(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = p.bar.Set64(done) // a bar that cannot be drawn must not stop the fit
}

func (p *progress) erase() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

// clear makes room for other output.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
}

func (p *progress) rows(stage string, done, total int) {
	p.show(stage, int64(done), int64(total), false)
}

// reading returns in, reporting the bytes that are read from it.
func (p *progress) reading(in io.Reader) io.Reader {
	counter := &byteCounter{progress: p, total: -1}
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			counter.total = info.Size()
		}
	}
	return io.TeeReader(in, counter)
}

type byteCounter struct {
	*progress
	done, total int64
}

func (c *byteCounter) Write(data []byte) (int, error) {
	c.done += int64(len(data))
	c.show("reading", c.done, c.total, true)
	return len(data), nil
}
