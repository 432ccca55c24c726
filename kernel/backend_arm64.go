//go:build !purego

package kernel

import "github.com/sgdboot/sgdboot/kernel/arm64"

// Go's arm64 port requires Advanced SIMD, so there is nothing to detect.
func assemblyBackends() []Backend { return []Backend{{"neon", arm64.NEON()}} }
