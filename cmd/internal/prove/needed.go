package prove

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// installed are folders of other people's code, whose files are no input of a guard.
var installed = []string{"node_modules", "site-packages", "vendor"}

// manifests are read by an interpreter or a build tool. They are a part of the program, and no input of it.
var manifests = []string{"package.json", "tsconfig.json", "deno.json", "pyproject.toml", "pyvenv.cfg", "go.mod", "Cargo.toml"}

// fileName fits the last part of a path, without the full stop of a sentence.
var fileName = regexp.MustCompile(`[\pL\pN_.+-]*[\pL\pN_]`)

func (file fixtureFile) isProgram() bool {
	return strings.HasPrefix(file.text, "#!") || languageOf(file.name, nil).code
}

// mentioned returns the data files of the repository that the command or a fixture names, or a program that they name.
// The first file in the command is a program, unless its ending says that it is data.
func (t *Fixtures) mentioned(sources []*source) (data []fixtureFile, err error) {
	byWord, err := filesByWord(t.root)
	if err != nil {
		return nil, err
	}
	words, program := fileName.FindAllString(t.command, -1), ""
	for _, word := range words {
		if program == "" && slices.ContainsFunc(byWord[word], func(name string) bool { return filepath.Base(name) == word }) {
			program = word
		}
	}
	for _, s := range sources {
		words = append(words, filepath.Base(s.name))
	}
	for _, f := range t.all {
		texts := slices.Clone(f.args)
		for _, value := range f.env {
			if value != nil {
				texts = append(texts, *value)
			}
		}
		words = append(words, fileName.FindAllString(strings.Join(texts, " "), -1)...)
	}
	read := map[string]bool{}
	for ; len(words) > 0; words = words[1:] {
		for _, name := range byWord[words[0]] {
			if read[name] {
				continue
			}
			read[name] = true
			text, err := os.ReadFile(filepath.Join(t.root, name))
			if err != nil {
				return nil, err
			}
			switch file := (fixtureFile{name: name, text: string(text), mode: defaultMode}); {
			case strings.Contains(file.text, "\x00"): // perhaps a compiled program
			case file.isProgram(), filepath.Base(name) == program && !languageOf(name, nil).isData():
				words = append(words, fileName.FindAllString(file.text, -1)...)
			default:
				data = append(data, file)
			}
		}
	}
	slices.SortFunc(data, func(a, b fixtureFile) int { return strings.Compare(a.name, b.name) })
	return data, nil
}

// filesByWord lists the files of a tree under each word by which a program may name them.
func filesByWord(root string) (map[string][]string, error) {
	files := map[string][]string{}
	return files, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch name, _ := within(root, path); {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && slices.Contains(installed, entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular() && !slices.Contains(manifests, entry.Name()):
			for _, word := range wordsFor(name) {
				files[word] = append(files[word], name)
			}
		}
		return nil
	})
}

// wordsFor knows that code is imported without its ending, and that data is listed by its folder.
func wordsFor(path string) []string {
	name := filepath.Base(path)
	switch l := languageOf(name, nil); {
	case l.code:
		return []string{name, strings.TrimSuffix(name, filepath.Ext(name))}
	case l.isData():
		return []string{name, filepath.Base(filepath.Dir(path))}
	}
	return []string{name}
}

// neededAmong returns the files on which some fixture's end depends. It asks by halves, since most are only named.
func (t *Fixtures) neededAmong(ctx context.Context, w *workspace, files []fixtureFile, usual []exit) ([]fixtureFile, error) {
	if len(files) == 0 {
		return nil, nil
	}
	if missed, err := t.misses(ctx, w, files, usual); !missed || err != nil {
		return nil, err
	}
	if len(files) == 1 {
		return files, nil
	}
	first, err := t.neededAmong(ctx, w, files[:len(files)/2], usual)
	if err != nil {
		return nil, err
	}
	second, err := t.neededAmong(ctx, w, files[len(files)/2:], usual)
	return slices.Concat(first, second), err
}

// misses reports whether a fixture ends otherwise than usual when the files are absent, or empty.
func (t *Fixtures) misses(ctx context.Context, w *workspace, files []fixtureFile, usual []exit) (bool, error) {
	for _, absent := range []bool{true, false} {
		for i, f := range t.all {
			var gone []fixtureFile
			for _, file := range files {
				if !f.replaces(file.name) {
					gone = append(gone, fixtureFile{name: file.name, absent: absent, mode: defaultMode})
				}
			}
			e, err := t.run(ctx, w, f.with(gone...))
			if err != nil {
				return false, err
			}
			if !e.sameAs(usual[i]) {
				return true, nil
			}
		}
	}
	return false, nil
}
