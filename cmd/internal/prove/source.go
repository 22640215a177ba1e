package prove

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A source is a file under proof, as it was when the proof began.
type source struct {
	name     string // relative to the repository, with no symlink in it
	text     []byte
	language language
	parser   *parser // nil if none of the language's can judge this file
	quoted   []guard // an empty stretch before each marker that seems to be in a string
}

// readSource reads a file of repo, which is an absolute path with no symlink in it.
func readSource(repo, name string) (*source, error) {
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(repo, path)
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, fmt.Errorf("--file %s is looked for in --repo: %w", name, err)
	}
	relative, inside := within(repo, path)
	if !inside {
		return nil, fmt.Errorf("--file %s leads to %s, outside --repo, where no copy can stand in for it", name, path)
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("--file %s is not a regular file", name)
	}
	text, err := os.ReadFile(path)
	return &source{name: relative, text: text, language: languageOf(path, text)}, err
}

func (s *source) at(line int) string { return fmt.Sprintf("%s:%d", filepath.ToSlash(s.name), line) }

// canary breaks the file at its top. A config file loses the rest as well, since its reader may skip junk.
func (s *source) canary() []byte {
	head := preamble.Find(s.text)
	broken := slices.Concat(head, []byte(s.language.canary+lineEnding(string(s.text))))
	if s.language.code {
		return append(broken, s.text[len(head):]...)
	}
	return broken
}

func lineEnding(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}
