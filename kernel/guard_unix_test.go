//go:build unix

package kernel_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// guardedBytes returns n bytes that end, or else begin, at an inaccessible page.
func guardedBytes(t *testing.T, n int, atEnd bool) (data []byte, free func()) {
	t.Helper()
	page := os.Getpagesize()
	inner := (n/page + 1) * page
	all, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		err = unix.Mprotect(all[page:page+inner], unix.PROT_READ|unix.PROT_WRITE)
	}
	if err != nil {
		t.Fatal(err)
	}
	from := page
	if atEnd {
		from += inner - n
	}
	return all[from : from+n], func() { _ = unix.Munmap(all) }
}
