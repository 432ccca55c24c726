//go:build !purego

package kernel

import (
	"golang.org/x/sys/cpu"

	"github.com/sgdboot/sgdboot/kernel/amd64"
)

func assemblyBackends() []Backend {
	has := &cpu.X86
	// GODEBUG clears one flag at a time, so none is taken to imply another.
	if !has.HasAVX || !has.HasAVX2 || !has.HasFMA {
		return nil
	}
	avx2 := newBackend("avx2", amd64.AVX2())
	if !has.HasAVX512 || !has.HasAVX512F || !has.HasAVX512DQ || !has.HasAVX512BW || !has.HasAVX512VL {
		return []Backend{avx2}
	}
	kernels := amd64.AVX512()
	if !has.HasAVX512BF16 {
		kernels.Pair = nil
	}
	return []Backend{newBackend("avx512", kernels), avx2}
}
