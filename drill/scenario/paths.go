package scenario

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"mockryx/internal/decode"
)

// Paths are what [Load] is given: files, folders, and "folder/...".
type Paths []string

// Cover reports whether a load of the paths would read file, which need not exist any more.
// A file that is gone from beside a named one counts too, since a shell's *.yaml would have named it.
func (paths Paths) Cover(file string) bool {
	return file != "" && slices.ContainsFunc(paths, func(path string) bool { return covers(path, file) })
}

func covers(path, file string) bool {
	root, recursive := splitPath(path)
	root = identity(root)
	if root == identity(file) {
		return true
	}
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) && isScenarioFile(path) {
		root = identity(filepath.Dir(path))
	}
	at, err := filepath.Abs(file)
	if err != nil || !isScenarioFile(file) {
		return false
	}
	for ; at != filepath.Dir(at) && !ignored(filepath.Base(at)); at = filepath.Dir(at) {
		if found := identity(filepath.Dir(at)) == root; found || !recursive {
			return found
		}
	}
	return false
}

// LeftOut yields each file of drills that lies below a named folder and that no path covers,
// after the subfolder that it is in.
func (paths Paths) LeftOut() iter.Seq2[string, string] {
	return func(yield func(folder, file string) bool) {
		visited := map[string]bool{}
		for _, path := range paths {
			// A file or a "folder/..." cannot be listed, and leaves nothing out.
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				folder := filepath.Join(path, entry.Name())
				if ignored(entry.Name()) || !isFolder(folder) {
					continue
				}
				files, _ := list(folder, true, visited) // what nobody asked for need not be readable
				for _, file := range files {
					if holdsDrills(file) && !paths.Cover(file) && !yield(folder, file) {
						return
					}
				}
			}
		}
	}
}

// holdsDrills tells drills, sound or not, from the other data that a project keeps as YAML or JSON.
func holdsDrills(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return false
	}
	text, err := os.ReadFile(path)
	return err != nil || bytes.Contains(decode.Text(text), []byte("steps"))
}
