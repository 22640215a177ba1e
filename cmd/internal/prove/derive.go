package prove

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// derived yields the hostile fixtures again, each time with one input damaged.
// It leaves out what the file declares itself, which is how a fixture allows one of them.
func (t *Fixtures) derived() iter.Seq[fixture] {
	return func(yield func(fixture) bool) {
		seen := map[string]bool{}
		for _, f := range t.all {
			seen[t.identity(f)] = true
		}
		for _, f := range t.hostile() {
			for d := range t.variants(f) {
				id := t.identity(d)
				if !seen[id] && !yield(d) {
					return
				}
				seen[id] = true
			}
		}
	}
}

func (t *Fixtures) hostile() []fixture {
	return slices.DeleteFunc(slices.Clone(t.all), func(f fixture) bool { return f.allowed })
}

func (t *Fixtures) variants(f fixture) iter.Seq[fixture] {
	harmless := t.all[slices.IndexFunc(t.all, func(f fixture) bool { return f.allowed })]
	named := func(what string) fixture {
		return fixture{name: f.name + ": " + what, args: f.args, stdin: f.stdin, env: f.env, files: f.files}
	}
	return func(yield func(fixture) bool) {
		if f.stdin != "" {
			for what, text := range damage("stdin", f.stdin, harmless.stdin) {
				d := named(what)
				if d.stdin = text; !yield(d) {
					return
				}
			}
		}
		for _, file := range t.dataOf(f) {
			name := filepath.ToSlash(file.name)
			if !yield(named(name+" is absent").with(fixtureFile{name: file.name, absent: true})) ||
				!yield(named(name+" is a folder").with(fixtureFile{name: file.name, folder: true})) {
				return
			}
			for what, text := range damage(name, file.text, t.filesOf(harmless)[file.name].text) {
				if !yield(named(what).with(fixtureFile{name: file.name, text: text, mode: defaultMode})) {
					return
				}
			}
		}
	}
}

// with returns the fixture with more files, which take the place of those that it has under their names.
func (f fixture) with(files ...fixtureFile) fixture {
	kept := slices.DeleteFunc(slices.Clone(f.files), func(old fixtureFile) bool {
		return slices.ContainsFunc(files, func(file fixtureFile) bool { return file.covers(old.name) })
	})
	f.files = slices.Concat(kept, files)
	return f
}

// filesOf returns, by name, a fixture's own files and those of the repository that the guard needs.
func (t *Fixtures) filesOf(f fixture) map[string]fixtureFile {
	files := map[string]fixtureFile{}
	for _, file := range t.needed {
		if !f.replaces(file.name) {
			files[file.name] = file
		}
	}
	for _, file := range f.files {
		files[file.name] = file
	}
	return files
}

// dataOf returns the files to damage. A folder is none of them, and nor is a program: a guard cannot miss itself.
func (t *Fixtures) dataOf(f fixture) (data []fixtureFile) {
	files := t.filesOf(f)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if file := files[name]; !file.folder && !file.isProgram() {
			data = append(data, file)
		}
	}
	return data
}

// identity is the same for two fixtures that give the guard the same, but for the spaces in JSON or a blank text.
func (t *Fixtures) identity(f fixture) string {
	env := map[string]any{}
	for name, value := range f.env {
		if env[name] = false; value != nil {
			env[name] = *value
		}
	}
	files := t.filesOf(f)
	for name, file := range files {
		switch _, err := os.Lstat(filepath.Join(t.root, name)); {
		case file.absent && err != nil:
			delete(files, name) // as in a fixture that does not mention it
		case file.absent, file.folder:
			files[name] = fixtureFile{absent: file.absent, folder: file.folder}
		default:
			files[name] = fixtureFile{text: compact(file.text), mode: file.mode}
		}
	}
	return digest(fmt.Appendf(nil, "%q %q %#v %#v", f.args, compact(f.stdin), env, files))
}

func compact(text string) string {
	if text != "" && strings.TrimSpace(text) == "" {
		return " "
	}
	var short bytes.Buffer
	if json.Compact(&short, []byte(text)) != nil {
		return text
	}
	return short.String()
}

// checkFields refuses an input from which too much would be derived.
func (t *Fixtures) checkFields() error {
	for _, f := range t.hostile() {
		for _, input := range append(t.dataOf(f), fixtureFile{name: "stdin", text: f.stdin}) {
			if countFields(structured(input.text), maxFields) > maxFields {
				return fmt.Errorf("the fixture %q: %s has more than %d JSON fields; give the fixture a smaller one",
					f.name, input.name, maxFields)
			}
		}
	}
	return nil
}
