//go:build !unix

package kernel_test

import "testing"

func guardedBytes(_ *testing.T, n int, _ bool) (data []byte, free func()) {
	return make([]byte, n+8)[:n], func() {}
}
