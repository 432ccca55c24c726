//go:build unix

package bench

import "syscall"

// cpuSeconds is the time that this process has run, which other processes disturb less than the wall clock.
func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
