//go:build unix

package report

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestSaveReplacesTheFileWhole(t *testing.T) {
	dir, r := t.TempDir(), reportOf(failed("secret"))
	path, link := filepath.Join(dir, "report.json"), filepath.Join(dir, "latest.json")
	must(t, os.WriteFile(path, []byte("old"), 0o644))
	must(t, os.Symlink(path, link))
	reader, err := os.Open(path)
	must(t, err)
	defer reader.Close()

	must(t, Save(link, r, "json"))
	if seen, _ := io.ReadAll(reader); string(seen) != "old" {
		t.Errorf("a reader of the old file saw %.40q", seen)
	}
	if err := Save(link, r, "pdf"); err == nil {
		t.Error("an unknown format was saved")
	}
	if saved, _ := os.ReadFile(path); string(saved) != render(t, r, "json") {
		t.Errorf("the link's target holds %.40q", saved)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestSaveWritesIntoAPipe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	defer reader.Close()
	must(t, Save(path, reportOf(), "json"))
	text, err := io.ReadAll(reader)
	must(t, err)
	wantAll(t, string(text), `"verdict": "inconclusive"`)
}

func TestSaveNamesTheFileThatFailed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "report.json")
	if err := Save(path, reportOf(), "json"); err == nil || !strings.HasSuffix(err.Error(), path+": no such file or directory") {
		t.Errorf("got %v", err)
	}
}
