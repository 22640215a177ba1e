package scenario

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"mockryx/internal/strictyaml"
)

func TestPaths(t *testing.T) {
	root := t.TempDir()
	for _, file := range []string{"b.YML", "a.yaml", "sub/c.yaml", "sub/deep/mockryx.yaml"} {
		write(t, filepath.Join(root, file), strings.Replace(plain, "name: d", "name: "+filepath.Base(file)[:1], 1))
	}
	for _, litter := range []string{"._a.yaml", ".#a.yaml", "a.yaml~", "notes.txt", "__MACOSX/a.yaml", ".git/x.yaml", "mockryx.yaml", "scenario.schema.json"} {
		write(t, filepath.Join(root, litter), "\x00 not a drill")
	}
	for want, paths := range map[string][]string{
		"a b":     {root},
		"a b c m": {root + "/..."},
		"c a b":   {root + "/sub", root + "/a.yaml", root + "/"},
	} {
		if drills, err := Load(paths, nil); err != nil || names(drills) != want {
			t.Errorf("Load(%v) = %q, %v; want %q", paths, names(drills), err, want)
		}
	}

	write(t, filepath.Join(root, "sub/bad.yaml"), "name: [")
	_, err := Load([]string{root + "/missing", t.TempDir(), root + "/sub"}, nil)
	if list, _ := errors.AsType[strictyaml.Errors](err); len(list) != 3 {
		t.Errorf("want all three faults at once, got:\n%v", err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestLinks(t *testing.T) {
	root, elsewhere := t.TempDir(), t.TempDir()
	write(t, filepath.Join(elsewhere, "d.yaml"), plain)
	if err := errors.Join(os.Symlink(elsewhere, filepath.Join(root, "mounted")), os.Symlink(root, filepath.Join(elsewhere, "back"))); err != nil {
		t.Skip("no links here:", err)
	}
	t.Chdir(root)
	if files, err := find("..."); err != nil || len(files) != 1 || files[0] != filepath.Join("mounted", "d.yaml") {
		t.Errorf("through a loop of links: %q, %v", files, err)
	}

	if err := os.Symlink("gone", "dangling.yaml"); err != nil {
		t.Fatal(err)
	}
	if drills, err := Load([]string{"..."}, nil); drills != nil || err == nil || !strings.HasPrefix(err.Error(), "dangling.yaml: ") {
		t.Errorf("beside a link to nothing: %q, %v", names(drills), err)
	}
}

func TestAFileThatCannotBeReadIsAnError(t *testing.T) {
	pack := fstest.MapFS{"a.yaml": {Data: []byte(plain)}, "folder.yaml/notes.txt": {}}
	if drills, err := LoadFS(pack, "", nil); drills != nil || err == nil || err.Error() != "folder.yaml: invalid argument" {
		t.Errorf("got %q, %v", names(drills), err)
	}
}
