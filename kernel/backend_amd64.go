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
	avx2 := Backend{"avx2", amd64.AVX2()}
	if !has.HasAVX512 || !has.HasAVX512F || !has.HasAVX512DQ || !has.HasAVX512BW || !has.HasAVX512VL {
		return []Backend{avx2}
	}
	return []Backend{{"avx512", amd64.AVX512()}, avx2}
}
