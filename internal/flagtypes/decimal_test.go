package flagtypes

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

type flags struct {
	Count int `default:"010"`
	Rows  int64
	Seed  uint64
	Sizes []int
	Wait  time.Duration
}

func parse(args string) (f flags, err error) {
	_, err = kong.Must(&f, DecimalIntegers()).Parse(strings.Fields(args))
	return f, err
}

func TestIntegersAreDecimal(t *testing.T) {
	got, err := parse("--rows=-0_100 --seed 018446744073709551615 --sizes 08,010 --wait 2s")
	if want := (flags{10, -100, 1<<64 - 1, []int{8, 10}, 2 * time.Second}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for _, args := range []string{"--count 0x10", "--rows 0b1", "--rows 9223372036854775808", "--seed 0o7", "--seed=-1"} {
		if _, err := parse(args); err == nil || !strings.Contains(err.Error(), "decimal integer") {
			t.Errorf("%s: got %v", args, err)
		}
	}
}
