package team_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sgdboot/sgdboot/internal/team"
)

// ending runs f on a goroutine of its own, and reports how that ended.
func ending(f func()) (returned bool, value any) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { value = recover() }()
		f()
		returned = true
	}()
	<-done
	return returned, value
}

func TestAFailedTaskEndsTheCallerInTheSameWay(t *testing.T) {
	const size = 3
	for _, want := range []any{new(int), nil} { // nil stands for Goexit
		for failing := range size {
			crew := team.New(size)
			var arrived sync.WaitGroup
			var running atomic.Int64
			arrived.Add(size)
			returned, got := ending(func() {
				crew.Run(size, func(worker, _ int) {
					running.Add(1)
					defer running.Add(-1)
					arrived.Done()
					arrived.Wait() // gives each worker one task
					switch {
					case worker != failing:
						for range 1000 {
							runtime.Gosched()
						}
					case want == nil:
						runtime.Goexit()
					default:
						panic(want)
					}
				})
			})
			if returned || got != want || running.Load() != 0 {
				t.Errorf("worker %d: returned is %t, with the value %v and %d tasks running; want %v", failing, returned, got, running.Load(), want)
			}
			var runs atomic.Int64
			if crew.Run(50, func(_, _ int) { runs.Add(1) }); runs.Load() != 50 {
				t.Errorf("worker %d: the next job ran %d of 50 tasks", failing, runs.Load())
			}
		}
	}
}

func TestNoTaskStartsAfterAPanic(t *testing.T) {
	for _, size := range []int{1, 2, 5} {
		var started atomic.Int64
		_, got := ending(func() {
			team.New(size).Run(1000, func(_, _ int) {
				started.Add(1)
				panic("every task")
			})
		})
		if got != "every task" || started.Load() > int64(size) {
			t.Errorf("size %d: got the value %v after %d tasks", size, got, started.Load())
		}
	}
}
