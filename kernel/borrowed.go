package kernel

import (
	"runtime"
	"unsafe"
)

// borrowed returns p in a way that escape analysis cannot follow. Kernels are
// called through a table, so the compiler assumes that they keep their pointers,
// and moves whatever those point to onto the heap. No kernel does keep one.
//
// The result is an ordinary pointer, which the runtime updates if the stack
// moves. The directives rule out any call, and so any move, while the address
// is held as an integer.
//
//go:nosplit
//go:nocheckptr
//go:norace
func borrowed[E any](p *E) *E {
	address := uintptr(unsafe.Pointer(p))
	same := *(**E)(unsafe.Pointer(&address))
	runtime.KeepAlive(p)
	return same
}
