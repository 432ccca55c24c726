// Package team runs numbered tasks on a few goroutines, without allocating and
// without anything to close.
package team

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Waking a parked thread can take as long as a small job does, so a worker
// with nothing to do keeps looking for this long.
const linger = 200 * time.Microsecond

// A Team runs one job at a time.
type Team struct {
	size int
	help func() // t.helpOut, bound once because binding allocates

	mu          sync.Mutex
	job         func(worker, task int)
	next, tasks int
	resting     []int // numbers of the workers that have no goroutine
	// aborted says that a task of this job did not return. panicValue is what
	// one panicked with on another goroutine than the caller's, if any did.
	aborted    bool
	panicValue any

	waiting, unfinished atomic.Int64
	finished            sync.WaitGroup
}

// SizeFor returns the size for a Threads setting: GOMAXPROCS if that is zero, and at most 256.
func SizeFor(threads int) int { return min(256, cmp.Or(threads, runtime.GOMAXPROCS(0))) }

// New returns a team of size workers, the caller of Run among them.
func New(size int) *Team {
	t := &Team{size: size}
	t.help = t.helpOut
	for worker := size - 1; worker > 0; worker-- {
		t.resting = append(t.resting, worker)
	}
	return t
}

// Size is the number of workers.
func (t *Team) Size() int { return t.size }

// Run calls job for each task below tasks, and returns when all have finished.
// Calls with the same worker, which is below Size, do not overlap.
//
// If a task panics or calls [runtime.Goexit], no further task starts. Once those
// that had started have finished, the same happens on the caller's goroutine, with
// the same value. Tasks start in order, so one may wait for an earlier one.
func (t *Team) Run(tasks int, job func(worker, task int)) {
	if t.size == 1 || tasks <= 1 {
		for task := range tasks {
			job(0, task)
		}
		return
	}
	t.mu.Lock()
	t.job, t.next, t.tasks = job, 0, tasks
	t.finished.Add(tasks)
	t.unfinished.Store(int64(tasks))
	t.waiting.Store(int64(tasks))
	wanted := min(tasks, t.size) - (t.size - len(t.resting))
	t.mu.Unlock()
	for range wanted {
		go t.help()
	}
	unwinding := true
	defer func() { t.finish(unwinding) }()
	t.work(0)
	unwinding = false
}

// finish waits for the other workers, and repeats the failure of one of them
// unless the caller's goroutine is already unwinding from its own.
func (t *Team) finish(unwinding bool) {
	if unwinding {
		t.work(0) // counts off the tasks that will not start
	}
	for since := time.Now(); t.unfinished.Load() > 0 && time.Since(since) < linger; {
		runtime.Gosched()
	}
	t.finished.Wait()
	aborted, value := t.aborted, t.panicValue
	t.aborted, t.panicValue = false, nil
	switch {
	case !aborted || unwinding:
	case value != nil:
		panic(value)
	default:
		runtime.Goexit()
	}
}

func (t *Team) work(worker int) {
	for t.waiting.Add(-1) >= 0 {
		t.runNext(worker)
	}
}

func (t *Team) runNext(worker int) {
	// Taking a task and deciding to skip it share one lock, so no task runs after a skipped one.
	t.mu.Lock()
	job, task, skip := t.job, t.next, t.aborted
	t.next++
	t.mu.Unlock()
	returned := false
	defer func() {
		switch {
		case returned:
		case worker == 0:
			t.abort(nil) // the caller's own panic goes on, and keeps its stack trace
		default:
			t.abort(recover())
		}
		t.unfinished.Add(-1)
		t.finished.Done()
	}()
	if !skip {
		job(worker, task)
	}
	returned = true
}

func (t *Team) abort(panicValue any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.aborted = true; t.panicValue == nil {
		t.panicValue = panicValue
	}
}

func (t *Team) helpOut() {
	t.mu.Lock()
	last := len(t.resting) - 1
	if last < 0 {
		t.mu.Unlock()
		return
	}
	worker := t.resting[last]
	t.resting = t.resting[:last]
	rested := false
	defer func() {
		if !rested { // a task ended this goroutine, and the team must not lose the worker
			t.mu.Lock()
			t.resting = append(t.resting, worker)
			t.mu.Unlock()
		}
	}()
	for {
		t.mu.Unlock()
		for since := time.Now(); time.Since(since) < linger; runtime.Gosched() {
			if t.waiting.Load() > 0 {
				t.work(worker)
				since = time.Now()
			}
		}
		t.mu.Lock()
		if t.next == t.tasks {
			break
		}
	}
	t.resting, rested = append(t.resting, worker), true
	t.mu.Unlock()
}
