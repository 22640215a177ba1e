//go:build unix

package app

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"mockryx/drill"
	"mockryx/drill/report"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// emptyReport is inconclusive, and has no error.
func emptyReport() *drill.Report {
	r := drill.NewReport()
	r.Conclude()
	return r
}

func mustSave(t *testing.T, file File, r *drill.Report) {
	t.Helper()
	if saved := (Files{file}).Save(r); len(saved) != 1 {
		t.Fatal(r.Errors)
	}
}

func TestSaveReplacesTheFileWhole(t *testing.T) {
	dir, r := t.TempDir(), emptyReport()
	path, link := filepath.Join(dir, "report.json"), filepath.Join(dir, "latest.json")
	must(t, os.WriteFile(path, []byte("old"), 0o644))
	must(t, os.Symlink(path, link))
	reader, err := os.Open(path)
	must(t, err)
	defer reader.Close()

	mustSave(t, File{link, "json"}, r)
	if seen, _ := io.ReadAll(reader); string(seen) != "old" {
		t.Errorf("a reader of the old file saw %.40q", seen)
	}
	if saved := (Files{{link, "pdf"}}).Save(emptyReport()); len(saved) > 0 {
		t.Error("an unknown format was saved")
	}
	var want strings.Builder
	must(t, report.Render(&want, r, "json"))
	if saved, _ := os.ReadFile(path); string(saved) != want.String() {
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
	mustSave(t, File{path, "json"}, emptyReport())
	text, err := io.ReadAll(reader)
	must(t, err)
	if !strings.Contains(string(text), `"verdict": "inconclusive"`) {
		t.Errorf("the pipe got %q", text)
	}
}

func TestSaveNamesTheFileThatFailed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "report.json")
	r := emptyReport()
	Files{{path, "json"}}.Save(r)
	if len(r.Errors) != 1 || !strings.HasSuffix(r.Errors[0], path+": no such file or directory") {
		t.Errorf("got %q", r.Errors)
	}
}

func TestAReportMayBeReplacedInEveryFormat(t *testing.T) {
	for _, format := range report.AllFormats[1:] {
		file, r := File{filepath.Join(t.TempDir(), "report"), format}, emptyReport()
		r.Warnings = []string{strings.Repeat("long ", 20_000)}
		mustSave(t, file, r)
		if err := file.Prepare(); err != nil {
			t.Errorf("%s: %v", format, err)
		}
	}
}
