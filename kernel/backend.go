package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/cpuid/v2"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
	"github.com/sgdboot/sgdboot/kernel/internal/portable"
)

// ErrBackend reports a back end that is unknown, or that this CPU or build lacks.
var ErrBackend = errors.New("back end not available")

// A Backend is one instruction set's implementation of the kernels. Get one
// from [Open] or [Available]: the zero value is not usable.
type Backend struct {
	name    string
	kernels *abi.Backend
}

var (
	pureGo    = portable.Backend()
	available = sync.OnceValue(func() []Backend { return append(assemblyBackends(), Backend{"go", pureGo}) })
)

// Available lists the back ends that can run here, fastest first.
func Available() []Backend { return append([]Backend(nil), available()...) }

// Open returns the back end called avx512, avx2, neon or go. The empty name
// stands for the value of SGDBOOT_BACKEND or, if that is empty too, the fastest.
func Open(name string) (Backend, error) {
	name = cmp.Or(name, os.Getenv("SGDBOOT_BACKEND"), available()[0].name)
	var names []string
	for _, b := range available() {
		if strings.EqualFold(b.name, name) {
			return b, nil
		}
		names = append(names, b.name)
	}
	return Backend{}, fmt.Errorf("%w: %q; this CPU and build have %s", ErrBackend, name, strings.Join(names, ", "))
}

// Name is the name that [Open] takes.
func (b Backend) Name() string { return b.name }

// CacheBytes returns the size of a core's first-level data cache, or a modest
// guess where the CPU does not tell.
func CacheBytes() int { return max(cpuid.CPU.Cache.L1D, 32<<10) }
