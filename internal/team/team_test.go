package team_test

import (
	"testing"
	"time"

	"github.com/sgdboot/sgdboot/internal/team"
)

func TestEveryTaskRunsOnceAndWorkersDoNotOverlap(t *testing.T) {
	for _, size := range []int{1, 2, 5} {
		crew := team.New(size)
		for round := range 300 {
			runs, byWorker := make([]int, round%9), make([]int, size)
			crew.Run(len(runs), func(worker, task int) {
				runs[task]++
				byWorker[worker]++ // the race detector sees any overlap
			})
			for task, count := range runs {
				if count != 1 {
					t.Fatalf("size %d: task %d ran %d times", size, task, count)
				}
			}
			if round%50 == 0 {
				time.Sleep(time.Millisecond) // lets the helpers leave
			}
		}
	}
}
