package sparse_test

import (
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
	"github.com/sgdboot/sgdboot/sparse"
)

type panickingSource struct{ bootpath.Rows }

func (panickingSource) ReadRows(*bootpath.Rows, int, int) error { panic("in ReadRows") }

func TestAPanicReachesTheCaller(t *testing.T) {
	rows := problem{N: 400, D: 600, K: 3}.Draw(1).Rows
	cfg := sparse.Config{Fit: bootpath.Config{Threads: 4, Progress: func(string, int, int) { panic("in Progress") }}}
	for want, source := range map[string]bootpath.Source{"in ReadRows": panickingSource{rows}, "in Progress": rows} {
		func() {
			defer func() {
				if got := recover(); got != want {
					t.Errorf("recovered %v, want %q", got, want)
				}
			}()
			_, err := sparse.Infer(t.Context(), models.Linear{}, source, cfg)
			t.Errorf("Infer returned, with the error %v", err)
		}()
	}
}
