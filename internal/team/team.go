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
	t.work(0)
	for since := time.Now(); t.unfinished.Load() > 0 && time.Since(since) < linger; {
		runtime.Gosched()
	}
	t.finished.Wait()
}

func (t *Team) work(worker int) {
	for t.waiting.Add(-1) >= 0 {
		t.mu.Lock()
		job, task := t.job, t.next
		t.next++
		t.mu.Unlock()
		job(worker, task)
		t.finished.Done()
		t.unfinished.Add(-1)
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
	t.resting = append(t.resting, worker)
	t.mu.Unlock()
}
