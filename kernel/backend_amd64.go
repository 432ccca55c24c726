//go:build !purego

package kernel

import (
	"golang.org/x/sys/cpu"

	"github.com/sgdboot/sgdboot/kernel/amd64"
	"github.com/sgdboot/sgdboot/kernel/internal/abi"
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
	kernels := amd64.AVX512()
	if !has.HasAVX512BF16 {
		kernels.Pair, kernels.PairProduct = nil, [abi.Stores]abi.Product[float32]{}
	}
	return []Backend{{"avx512", kernels}, avx2}
}
