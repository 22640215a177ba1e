package prove

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// within returns the name of target below dir, if it is there.
func within(dir, target string) (name string, inside bool) {
	name, err := filepath.Rel(dir, target)
	return name, err == nil && filepath.IsLocal(name)
}

// ignoring returns a test for the names that a copy leaves out. A glob fits a whole name or its last part.
func ignoring(globs []string) (func(name string) bool, error) {
	// Stale bytecode hides an edit of the same size, and a .git file points into the user's repository.
	all := []string{"__pycache__", ".git"}
	for _, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil {
			return nil, fmt.Errorf("--ignore %s: %w", glob, err)
		}
		all = append(all, path.Clean(strings.TrimSuffix(strings.TrimPrefix(glob, "**/"), "/**")))
	}
	return func(name string) bool {
		name = filepath.ToSlash(name)
		return slices.ContainsFunc(all, func(glob string) bool {
			whole, _ := path.Match(glob, name) // checked above
			last, _ := path.Match(glob, path.Base(name))
			return whole || last
		})
	}, nil
}

// copyTree copies folders, files and symlinks, and passes over sockets and the like.
func copyTree(ctx context.Context, from, to string, ignored func(name string) bool) error {
	return filepath.WalkDir(from, func(original string, entry fs.DirEntry, err error) error {
		name, _ := within(from, original)
		switch skip := name != "." && ignored(name); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
		case skip && entry.IsDir():
			return fs.SkipDir
		case skip:
		case entry.IsDir():
			err = os.MkdirAll(filepath.Join(to, name), 0o755)
		case entry.Type()&fs.ModeSymlink != 0:
			err = copyLink(from, original, filepath.Join(to, name))
		case entry.Type().IsRegular():
			err = copyFile(original, filepath.Join(to, name))
		}
		if errors.Is(err, fs.ErrNotExist) { // an editor's scratch file, gone since the folder was listed
			return nil
		}
		return err
	})
}

// copyLink points a link that ends inside the tree at the copy, however it was spelt. Any other keeps its target.
func copyLink(tree, link, to string) error {
	target, err := filepath.EvalSymlinks(link)
	if err != nil {
		if target, err = os.Readlink(link); err != nil {
			return err
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(link), target)
		}
	}
	if _, inside := within(tree, target); inside {
		target, _ = within(filepath.Dir(link), target)
	}
	return os.Symlink(target, to)
}

// copyFile keeps the modification time, so that a build tool rebuilds only the mutated file.
func copyFile(from, to string) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	info, err := original.Stat()
	if err != nil {
		return err
	}
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, original)
	return errors.Join(err, copied.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// removeTree also removes what a command made read-only.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // if that fails, RemoveAll says why
		}
		return nil
	})
	return os.RemoveAll(dir)
}
