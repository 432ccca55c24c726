// Package testkit holds what the tests of several packages share.
package testkit

import (
	"flag"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/kernel"
)

// EachBackend runs test as a subtest for every back end. It skips those that
// cannot run here, but fails for any that SGDBOOT_TEST_REQUIRE lists.
func EachBackend(t *testing.T, test func(*testing.T, kernel.Backend)) {
	t.Helper()
	for _, name := range []string{"avx512", "avx2", "neon", "go"} {
		t.Run(name, func(t *testing.T) {
			b, err := kernel.Open(name)
			if err != nil && slices.Contains(strings.Split(os.Getenv("SGDBOOT_TEST_REQUIRE"), ","), name) {
				t.Fatal(err)
			}
			if err != nil {
				t.Skip(err)
			}
			test(t, b)
		})
	}
}

// Near reports whether got is within tolerance of want. NaN is near nothing.
func Near(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance }

// Must returns v, and panics if err is not nil.
func Must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// RunWithRoom runs a package's tests beside 64 MB that nothing touches. With a tiny
// heap, they would spend a third of their time collecting garbage. Benchmarks get no such help.
func RunWithRoom(m *testing.M) {
	var room []byte
	if flag.Parse(); flag.Lookup("test.bench").Value.String() == "" {
		room = make([]byte, 64<<20)
	}
	m.Run()
	runtime.KeepAlive(room)
}
