package prove

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mockryx/internal/process"
	"mockryx/internal/web"
)

// A snapshot is the repository as it was when the proof began. Every run copies
// it, so that an edit made meanwhile cannot pass for a kill.
type snapshot struct {
	temp    string // holds the snapshot and the copy of the current run
	root    string
	timeout time.Duration // of one run
}

func takeSnapshot(ctx context.Context, repo string, ignored func(string) bool) (s snapshot, err error) {
	parent, err := realPath(os.TempDir())
	if err != nil {
		return s, fmt.Errorf("find the temporary folder: %w", err)
	}
	if s.temp, err = os.MkdirTemp(parent, "mockryx-prove-"); err != nil {
		return s, err
	}
	s.root = filepath.Join(s.temp, "snapshot", filepath.Base(repo))
	err = copyTree(ctx, repo, s.root, func(name string) bool { return ignored(name) || filepath.Join(repo, name) == s.temp })
	if err != nil {
		return s, errors.Join(fmt.Errorf("copy --repo (--ignore leaves a path out): %w", err), removeTree(s.temp))
	}
	return s, nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// A workspace is the fresh copy that one run has to itself.
type workspace struct {
	root    string
	pycache string // an empty folder
	scratch string // the folder around both
	port    string
	timeout time.Duration

	// A fixture sets these.
	env         map[string]*string
	stdin       string
	stdoutApart bool
}

// inCopy calls use with a fresh copy, and deletes it afterwards.
func (s snapshot) inCopy(ctx context.Context, use func(*workspace) error) (err error) {
	dir, err := os.MkdirTemp(s.temp, "run-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeTree(dir)) }()
	w := &workspace{scratch: dir, timeout: s.timeout}
	w.root, w.pycache = filepath.Join(dir, "copy", filepath.Base(s.root)), filepath.Join(dir, "pycache")
	if err := errors.Join(os.Mkdir(w.pycache, 0o700), copyTree(ctx, s.root, w.root, func(string) bool { return false })); err != nil {
		return err
	}
	if w.port, err = web.FreePort(); err != nil {
		return err
	}
	return use(w)
}

// write goes through os.Root, which follows no symlink out of the copy.
func (w *workspace) write(name string, text []byte) error {
	root, err := os.OpenRoot(w.root)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.WriteFile(name, text, 0o600)
}

// expand fills in a command's placeholders.
func (w *workspace) expand(command string) string {
	return strings.NewReplacer("{root}", process.Quote(w.root), "{port}", w.port).Replace(command)
}

// portPatience is how long a port may take to close.
const portPatience = 3 * time.Second

func (w *workspace) listening() bool { return web.Answers(w.port) }
