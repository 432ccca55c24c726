package fitting

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"
)

// A lockedFile is a file that only this process may replace.
type lockedFile struct {
	// path has no symbolic links, so all names of the file share a lock, and a rename does not replace a link.
	path string
	lock *flock.Flock
	// readOnly is why the lock could not be had, in a folder that may still be read.
	readOnly   error
	syncFolder func(string) error
}

// lockFile locks a file beside the named one, since a rename would part that
// from its lock. The system frees the lock however the process ends. The lock's
// file stays: removing it would let two processes lock two files of one name.
func lockFile(name string, notef func(string, ...any)) (*lockedFile, error) {
	path, err := followLinks(name)
	if err != nil {
		return nil, fmt.Errorf("the checkpoint %s: %w", name, err)
	}
	f := &lockedFile{path: path, syncFolder: syncFolder, lock: flock.New(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock"))}
	switch locked, err := f.lock.TryLock(); {
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.ENOLCK):
		notef("warning: files cannot be locked here, so make sure that no other process uses the checkpoint %s", name)
	case err != nil:
		f.readOnly = err
	case !locked:
		return nil, fmt.Errorf("the checkpoint %s is in use by another process; wait for that to end, or give each its own checkpoint", name)
	}
	return f, nil
}

func (f *lockedFile) unlock() { _ = f.lock.Close() }

// followLinks is [filepath.EvalSymlinks] for a file that may not exist yet, even at the end of a link.
func followLinks(path string) (string, error) {
	if resolved, err := filepath.EvalSymlinks(path); !errors.Is(err, os.ErrNotExist) {
		return resolved, err
	}
	folder, name := filepath.Split(path)
	folder, err := filepath.EvalSymlinks(cmp.Or(folder, "."))
	if err != nil {
		return "", err
	}
	path = filepath.Join(folder, name)
	if target, err := os.Readlink(path); err == nil {
		if !filepath.IsAbs(target) {
			// Join would cancel a ".." in the target against a link before it.
			target = folder + string(filepath.Separator) + target
		}
		return followLinks(target)
	}
	return path, nil
}

// replace leaves the old file whole until the new one is on disk. Only its owner may read that.
func (f *lockedFile) replace(write func(io.Writer) error) error {
	if f.readOnly != nil {
		return f.readOnly
	}
	file, err := os.CreateTemp(filepath.Dir(f.path), "."+filepath.Base(f.path)+"*")
	if err != nil {
		return err
	}
	if err = cmp.Or(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), f.path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	return f.syncFolder(filepath.Dir(f.path))
}

// syncFolder makes a rename outlast a power cut, where the system has a way to.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err == nil {
		err = cmp.Or(folder.Sync(), folder.Close())
	}
	// Some file systems cannot sync a folder, and some folders may be written but not opened.
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) || errors.Is(err, os.ErrPermission) {
		return nil
	}
	return err
}
