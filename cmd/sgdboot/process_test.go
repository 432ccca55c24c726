//go:build linux || darwin

package main

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sgdboot/sgdboot/internal/testkit"
)

// childVariable makes the test binary act as the command, on a full disk if its value says so.
const childVariable = "SGDBOOT_TEST_CHILD"

func TestMain(m *testing.M) {
	switch os.Getenv(childVariable) {
	case "":
		os.Exit(m.Run())
	case "full disk":
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2000, Max: 2000}); err != nil {
			panic(err)
		}
	}
	main()
}

// child returns the command as a process, whose temporary files go to folder.
func child(t *testing.T, mode, folder, flags string, more ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(strings.Fields("fit - --paths 255 --format json "+flags), more...)...)
	cmd.Env = append(os.Environ(), childVariable+"="+mode, "TMPDIR="+folder)
	return cmd
}

// startOnPipe starts cmd and writes text to it, leaving its input open.
func startOnPipe(t *testing.T, cmd *exec.Cmd, text string) io.Writer {
	in := testkit.Must(cmd.StdinPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	testkit.Must(io.WriteString(in, text))
	return in
}

func TestSignalSavesAnIdleStream(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		folder, rows := t.TempDir(), sales(3000)
		path := filepath.Join(folder, "state")
		cmd := child(t, "plain", folder, streamFlags+"--every 3000 --checkpoint", path)
		out := bufio.NewReader(testkit.Must(cmd.StdoutPipe()))
		startOnPipe(t, cmd, file(salesHeader, rows)+"1,2") // the row that is cut short must not count
		testkit.Must(out.ReadString('\n'))
		_ = cmd.Process.Signal(signal)
		last := string(testkit.Must(io.ReadAll(out)))
		if err := cmd.Wait(); err != nil {
			t.Fatal(err)
		}
		want := fit(t, file(salesHeader, rows), streamFlags).out
		if resumed := fit(t, salesHeader, streamFlags, "--checkpoint", path); last != want || resumed.out != want {
			t.Errorf("%v: printed %s, resumed %+v, want %s", signal, last, resumed, want)
		}
	}
}

func TestCheckpointOpensAfterKill(t *testing.T) {
	folder, body, random := t.TempDir(), strings.Join(sales(3000), ""), rand.New(rand.NewPCG(3, 4))
	path, held, kills := filepath.Join(folder, "state"), int64(0), 20
	if testing.Short() {
		kills = 3
	}
	for range kills {
		cmd := child(t, "plain", folder, streamFlags+"--checkpoint-every 0s --checkpoint", path)
		// This is more than pipe and queue hold, so the child is saving by the time it is written.
		cmd.Env = append(cmd.Env, "GOMAXPROCS=2")
		in := startOnPipe(t, cmd, salesHeader+"\n"+strings.Repeat(body, 8))
		time.AfterFunc(time.Duration(random.IntN(20_000))*time.Microsecond, func() { _ = cmd.Process.Kill() })
		for err := error(nil); err == nil; {
			_, err = io.WriteString(in, body)
		}
		_ = cmd.Wait()
		r := fit(t, salesHeader, streamFlags, "--checkpoint", path).last(t)
		if r.N <= held || r.N != r.Read {
			t.Fatalf("the checkpoint went from %d rows to %d, of %d read", held, r.N, r.Read)
		}
		held = r.N
	}
}

func TestFullDiskIsAnErrorThatLeavesTheCheckpointWhole(t *testing.T) {
	folder, text := t.TempDir(), file(salesHeader, sales(1500))
	path := filepath.Join(folder, "state")
	fit(t, text, streamFlags, "--checkpoint", path).last(t)
	before := testkit.Must(os.ReadFile(path))
	cmd := child(t, "full disk", folder, streamFlags, "--checkpoint", path)
	cmd.Stdin = strings.NewReader(text)
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "saving the checkpoint") {
		t.Errorf("got %v: %s", err, out)
	}
	if left := testkit.Must(os.ReadDir(folder)); len(left) != 1 || !bytes.Equal(before, testkit.Must(os.ReadFile(path))) {
		t.Errorf("the checkpoint changed, or more is left than it: %v", left)
	}
}

func TestSpillLeavesNothingAfterASignalOrAFullDisk(t *testing.T) {
	folder, text := t.TempDir(), "y,a,b,c,d,e,f,g,h\n"+strings.Repeat("1,2,3,4,5,6,7,8,9\n", 400_000)
	cmd := child(t, "plain", folder, "--model linear --y y")
	startOnPipe(t, cmd, text)
	_ = cmd.Process.Signal(syscall.SIGTERM)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != interrupted {
		t.Errorf("got %v", cmd.ProcessState)
	}
	cmd = child(t, "full disk", folder, "--model linear --y y")
	cmd.Stdin = strings.NewReader(text)
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "TMPDIR") {
		t.Errorf("got %v: %s", err, out)
	}
	if left := testkit.Must(os.ReadDir(folder)); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}
