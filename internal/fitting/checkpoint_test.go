package fitting

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sgdboot/sgdboot/internal/table"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

func lockForTest(t *testing.T, path string) *lockedFile {
	f := testkit.Must(lockFile(path, t.Logf))
	t.Cleanup(f.unlock)
	return f
}

func memory() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

func TestStateIsNotCopiedOrKept(t *testing.T) {
	const size, slack = largeStateBytes, 1 << 20
	f, saved := lockForTest(t, filepath.Join(t.TempDir(), "state")), checkpoint{Settings: new(Settings), Designs: []*table.Design{{}},
		states: [][]byte{bytes.Repeat([]byte("a\n"), size/2)}}
	start := memory()
	if err := f.replace(saved.write); err != nil {
		t.Fatal(err)
	}
	afterSave := memory()
	loaded := testkit.Must(loadCheckpoint(f.path))
	afterLoad := memory()
	if !bytes.Equal(loaded.states[0], saved.states[0]) {
		t.Error("the state changed")
	}
	if save, load := afterSave.TotalAlloc-start.TotalAlloc, afterLoad.TotalAlloc-afterSave.TotalAlloc; save > slack || load > size+slack {
		t.Errorf("a state of %d bytes took %d to save and %d to load", size, save, load)
	}
	saved.release()
	loaded.release()
	if left := memory().HeapAlloc; left > size/2 {
		t.Errorf("%d bytes are left on the heap", left)
	}
}

func TestFolderIsSyncedAfterTheRename(t *testing.T) {
	f := lockForTest(t, filepath.Join(t.TempDir(), "state"))
	var atSync []byte
	f.syncFolder = func(folder string) error {
		atSync, _ = os.ReadFile(filepath.Join(folder, "state"))
		return syncFolder(folder)
	}
	err := f.replace(func(w io.Writer) error {
		_, err := io.WriteString(w, "new")
		return err
	})
	if err != nil || string(atSync) != "new" {
		t.Errorf("the file held %q at the sync: %v", atSync, err)
	}
}

func TestLinksLeadToAFileThatDoesNotExistYet(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making links needs a privilege")
	}
	root := testkit.Must(filepath.EvalSymlinks(t.TempDir()))
	t.Chdir(root)
	if err := cmp.Or(os.MkdirAll("a/b", 0o700), os.Symlink("a/b", "folder"), os.Symlink("folder/../state", "link"),
		os.Symlink("link", "second"), os.Symlink("loop", "loop")); err != nil {
		t.Fatal(err)
	}
	if got, err := followLinks(filepath.Join(root, "second")); got != filepath.Join(root, "a", "state") {
		t.Errorf("got %s, %v", got, err)
	}
	for _, bad := range []string{"loop", "absent/state"} {
		if got, err := followLinks(bad); err == nil {
			t.Errorf("%s led to %s", bad, got)
		}
	}
}
