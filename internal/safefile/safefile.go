// Package safefile reads the operator's files, and writes those in which results are kept.
package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Prepare creates the folder of path, and makes sure that [Write] may replace the file. It leaves the file
// as it is, and removes the temporary files that killed writers have left beside it.
func Prepare(path string) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir(), path != "" && os.IsPathSeparator(path[len(path)-1]):
		return errors.New("it is a folder; name a file in it")
	case err == nil && !info.Mode().IsRegular():
		return nil // opening a pipe would end its reader's input
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return cause(err)
	}
	path = Resolve(path)
	sweep(filepath.Dir(path))
	defer shield(filepath.Dir(path))()
	temp, err := createBeside(path)
	if err != nil {
		return cause(err)
	}
	return cause(errors.Join(temp.Close(), os.Remove(temp.Name())))
}

// Write makes a file that only its owner can read. A reader sees the old file or the new one, never a part.
func Write(path string, content []byte) error {
	// A device or a pipe, such as /dev/stderr, must be written to and not replaced.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return cause(os.WriteFile(path, content, 0o600))
	}
	path = Resolve(path)
	defer shield(filepath.Dir(path))()
	temp, err := createBeside(path)
	if err != nil {
		return cause(err)
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return cause(err)
	}
	return os.Rename(temp.Name(), path)
}

// Resolve returns the file that [Write] would replace: the one that a link leads to.
func Resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// cause leaves out the temporary file's name, which would only confuse.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
