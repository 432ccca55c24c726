//go:build linux || darwin

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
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
func startOnPipe(t *testing.T, cmd *exec.Cmd, text string) io.WriteCloser {
	in := testkit.Must(cmd.StdinPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	testkit.Must(io.WriteString(in, text))
	return in
}

func TestSignalSavesAnIdleStream(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		folder, rows := t.TempDir(), sales(3000)
		path := filepath.Join(folder, "state")
		cmd := child(t, "plain", folder, streamFlags+"--every 3000 --interval normal --checkpoint", path)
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
		cmd := child(t, "plain", folder, streamFlags+"--new-rows --checkpoint-every 0s --checkpoint", path)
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

// awaitRows returns once the checkpoint has been saved with at least the given number of rows read.
func awaitRows(t *testing.T, path string, rows int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		var read int
		saved, _ := os.ReadFile(path) // It may not exist yet.
		_, counts, _ := bytes.Cut(saved, []byte(`"Read":`))
		if _, err := fmt.Sscanf(string(counts), "%d", &read); err == nil && read >= rows {
			return
		}
	}
	t.Fatalf("%s never held %d rows", path, rows)
}

func TestSecondProcessIsRefusedUntilTheFirstIsKilled(t *testing.T) {
	folder, rows := t.TempDir(), sales(5000)
	path, link := filepath.Join(folder, "state"), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	cmd := child(t, "plain", folder, streamFlags+"--checkpoint-every 0s --checkpoint", link)
	startOnPipe(t, cmd, file(salesHeader, rows[:2000]))
	awaitRows(t, path, 2000)
	for _, name := range []string{path, link} {
		fit(t, file(salesHeader, rows[2000:]), streamFlags, "--checkpoint", name).wantFailure(t, name, "in use by another process")
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	if r := fit(t, file(salesHeader, rows[2000:]), streamFlags, "--checkpoint", link).last(t); r.N != 5000 {
		t.Errorf("got %d rows", r.N)
	}
	if target, err := os.Readlink(link); target != path {
		t.Errorf("a save replaced the link: %v", err)
	}
}

func TestSameInputAfterKillsEqualsOneRun(t *testing.T) {
	folder, rows := t.TempDir(), withGaps(sales(12_000))
	path := filepath.Join(folder, "state")
	for _, sent := range []int{4000, 8000} {
		cmd := child(t, "plain", folder, streamFlags+"--checkpoint-every 2ms --checkpoint", path)
		startOnPipe(t, cmd, file(salesHeader, rows[:sent]))
		awaitRows(t, path, sent-2000)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	text := file(salesHeader, rows)
	if got, want := fit(t, text, streamFlags, "--checkpoint", path), fit(t, text, streamFlags); got.out != want.out || want.status != 0 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestHangUpIsIgnoredUnderNohup(t *testing.T) {
	folder, rows := t.TempDir(), sales(9000)
	path := filepath.Join(folder, "state")
	cmd := child(t, "plain", folder, streamFlags+"--checkpoint-every 0s --checkpoint", path)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `trap "" HUP; exec "$@"`, "sh"}, cmd.Args...)
	var notes strings.Builder
	cmd.Stderr = &notes
	in := startOnPipe(t, cmd, file(salesHeader, rows[:2000]))
	awaitRows(t, path, 2000)
	_ = cmd.Process.Signal(syscall.SIGHUP)
	_, _ = io.WriteString(in, strings.Join(rows[2000:], "")) // The notes show a failure.
	_ = in.Close()
	if err := cmd.Wait(); err != nil || strings.Contains(notes.String(), "signal") || !strings.Contains(notes.String(), "holds 9000 rows") {
		t.Errorf("got %v: %s", err, &notes)
	}
}

func TestClosedOutputSavesTheRowsSoFar(t *testing.T) {
	folder, rows := t.TempDir(), withGaps(sales(6000))
	path := filepath.Join(folder, "state")
	cmd := child(t, "plain", folder, streamFlags+"--every 3000 --interval normal --checkpoint", path)
	out := testkit.Must(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	in := startOnPipe(t, cmd, file(salesHeader, rows[:2000]))
	awaitRows(t, path, 1)
	_ = out.Close()
	_, _ = io.WriteString(in, strings.Join(rows[2000:5000], "")) // The child may end before it has read all.
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != failed {
		t.Errorf("got %v", cmd.ProcessState)
	}
	if r := fit(t, salesHeader, streamFlags, "--checkpoint", path).last(t); r.N < 3000 {
		t.Errorf("saved %d rows", r.N)
	}
	text := file(salesHeader, rows)
	if got, want := fit(t, text, streamFlags, "--checkpoint", path), fit(t, text, streamFlags); got.out != want.out {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestReadOnlyFolderStillGivesTheSavedResult(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root may write anywhere")
	}
	folder, rows := t.TempDir(), sales(3000)
	path := filepath.Join(folder, "state")
	want := fit(t, file(salesHeader, rows[:1500]), streamFlags, "--checkpoint", path)
	if err := cmp.Or(os.Remove(filepath.Join(folder, ".state.lock")), os.Chmod(folder, 0o500)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Chmod(folder, 0o700) })
	if got := fit(t, salesHeader, streamFlags, "--checkpoint", path); got.out != want.out {
		t.Errorf("got %+v, want %+v", got, want)
	}
	fit(t, file(salesHeader, rows[1500:]), streamFlags, "--checkpoint", path).wantFailure(t, "saving the checkpoint", ".state.lock")
}

func TestFullDiskIsAnErrorThatLeavesTheCheckpointWhole(t *testing.T) {
	folder, text := t.TempDir(), file(salesHeader, sales(1500))
	path := filepath.Join(folder, "state")
	fit(t, text, streamFlags, "--checkpoint", path).last(t)
	before := testkit.Must(os.ReadFile(path))
	cmd := child(t, "full disk", folder, streamFlags, "--new-rows", "--checkpoint", path)
	cmd.Stdin = strings.NewReader(text)
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "saving the checkpoint") {
		t.Errorf("got %v: %s", err, out)
	}
	if left := testkit.Must(os.ReadDir(folder)); len(left) != 2 || !bytes.Equal(before, testkit.Must(os.ReadFile(path))) {
		t.Errorf("the checkpoint changed, or more is left than it and its lock: %v", left)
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
