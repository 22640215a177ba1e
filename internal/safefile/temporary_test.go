//go:build unix

package safefile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAnAbandonedTemporaryFileIsRemoved(t *testing.T) {
	dir := t.TempDir()
	path, other := filepath.Join(dir, "report.json"), filepath.Join(dir, ".mockryx-20261231")
	if err := Write(other, nil); err != nil {
		t.Fatal(err)
	}
	release := shield(dir)
	temp, err := createBeside(path)
	if err != nil {
		t.Fatal(err)
	}
	defer temp.Close()
	for _, want := range []int{2, 1} {
		err := Prepare(path)
		if left, _ := os.ReadDir(dir); err != nil || len(left) != want {
			t.Errorf("%v are left, want %d files: %v", left, want, err)
		}
		release()
	}
}
