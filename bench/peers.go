package bench

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed peers/*.c peers/*.py peers/*.R
var peerSources embed.FS

// peers builds and runs other systems' programs, in a folder of its own.
type peers struct {
	folder, compiler, python string
}

const tunedFlags = "-O3 -ffast-math -fopenmp-simd -fno-tree-loop-distribute-patterns -funroll-loops -DINLINE_EXP=1 -DLOOKAHEAD=16"

// compiled returns a function that runs a C program, which it builds on first use.
func (p peers) compiled(ctx context.Context, source, flags string, args ...string) measure {
	program := filepath.Join(p.folder, source+strings.ReplaceAll(flags, " ", ""))
	return func() (float64, error) {
		if _, err := os.Stat(program); err != nil {
			// The flags follow the source, because they may name libraries.
			build := append([]string{filepath.Join(p.folder, "peers", source), "-o", program}, strings.Fields(tunedFlags+" "+flags+" -lm")...)
			if out, err := exec.CommandContext(ctx, p.compiler, build...).CombinedOutput(); err != nil {
				return 0, fmt.Errorf("building %s: %w: %s", source, err, out)
			}
		}
		return speedOf(exec.CommandContext(ctx, program, args...))
	}
}

func (p peers) script(ctx context.Context, name string, args ...string) measure {
	return func() (float64, error) {
		return speedOf(exec.CommandContext(ctx, p.python, append([]string{filepath.Join(p.folder, "peers", name+"_peer.py")}, args...)...))
	}
}

// speedOf reads a peer's line: updates a second, or else fits a second.
func speedOf(cmd *exec.Cmd) (float64, error) {
	var complaints strings.Builder
	var line struct {
		Rate
		Seconds float64 `json:"seconds"`
	}
	// A variable that pins OpenBLAS to an older CPU's kernels would slow the peer.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OPENBLAS_") })
	cmd.Env, cmd.Stderr = append(cmd.Env, "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"), &complaints
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &line)
	}
	if err != nil {
		return 0, fmt.Errorf("%v: %w: %s", cmd, err, complaints.String())
	}
	if line.Seconds > 0 {
		return 1 / line.Seconds, nil
	}
	return line.UpdatesPerSecond, nil
}

// flags are a peer's for the same work. A peer counts the main path among its paths.
func (l Load) flags() []string {
	return strings.Fields(fmt.Sprintf("--model %s --d %d --paths %d --batch %d --precision %d --weights %v --seconds %g",
		l.Model, l.D, l.Paths+1, l.Batch, max(32, l.Precision), l.Weights, l.Seconds))
}
