// Package amd64 holds the generated AVX-512 and AVX2 kernels. They check
// nothing: use them through package kernel.
package amd64
