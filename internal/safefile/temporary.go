package safefile

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"
)

var temporaryName = regexp.MustCompile(`^\.mockryx-\d+\.tmp$`)

func createBeside(path string) (*os.File, error) {
	return os.CreateTemp(filepath.Dir(path), ".mockryx-*.tmp")
}

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// shield keeps a sweep out of a folder, until release is called or the process dies.
func shield(dir string) (release func()) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	lock := folderLock(dir)
	_, _ = lock.TryRLockContext(ctx, time.Millisecond) // a folder that cannot be locked is not swept either
	return func() { _ = lock.Close() }
}

// sweep removes a folder's temporary files, unless somebody is writing there.
func sweep(dir string) {
	lock := folderLock(dir)
	defer lock.Close()
	if alone, _ := lock.TryLock(); !alone {
		return
	}
	files, _ := os.ReadDir(dir) // what stays does no harm
	for _, file := range files {
		if file.Type().IsRegular() && temporaryName.MatchString(file.Name()) {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}
