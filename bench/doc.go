// Package bench measures sgdboot through its public API: speed, beside other
// systems, and the coverage of its intervals. Command bench prints the results,
// and "go test -bench . ./bench" runs the benchmarks.
package bench
