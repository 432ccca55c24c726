package bootpath_test

import (
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

func TestPathsThatGiveNoResultAreRefusedAtOnce(t *testing.T) {
	rows, cfg := linear.rows(300, extras{}), bootpath.Config{Paths: 9}
	_, features := rows.Dims()
	for _, err := range []error{
		second(bootpath.NewStream(models.Linear{}, features, cfg)),
		second(bootpath.NewWarmStart(t.Context(), models.Linear{}, rows, cfg)),
		second(bootpath.OpenWarmStart(nil, models.Linear{}, features, cfg)),
		second(bootpath.Fit(t.Context(), models.Linear{}, rows, cfg)),
	} {
		wantError(t, err, bootpath.ErrTooFewPaths, "at least 10", "Paths is 9")
		wantError(t, err, bootpath.ErrConfig)
	}
}

func TestTheFewestPathsThatAreAcceptedGiveAnInterval(t *testing.T) {
	for _, cfg := range []bootpath.Config{{Paths: 10}, {Paths: 1, Manual: &bootpath.SGD{C: 0.05, Alpha: 0.6}}} {
		eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
			res := resultOf(t, streamOf(t, models.Linear{}, linear.rows(300, extras{}), cfg))
			if _, err := res.Intervals(bootpath.Normal, 0.95); err != nil || res.Kept != cfg.Paths || !(res.SE[0] > 0) {
				t.Errorf("%d paths: %d are kept, with the standard error %v and the error %v", cfg.Paths, res.Kept, res.SE[0], err)
			}
		})
	}
}
