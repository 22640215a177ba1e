package scenario

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// splitPath takes the "/..." off a PATH operand.
func splitPath(path string) (root string, recursive bool) {
	if path == "..." {
		return ".", true
	}
	root, recursive = strings.CutSuffix(filepath.ToSlash(path), "/...")
	return filepath.FromSlash(root), recursive
}

// find lists the scenario files that one PATH operand names, sorted by name.
func find(path string) ([]string, error) {
	root, recursive := splitPath(path)
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{root}, nil
	}
	files, err := list(root, recursive, map[string]bool{})
	if err == nil && len(files) == 0 {
		hint := ""
		if !recursive {
			hint = "; to search its subfolders, write " + strings.TrimSuffix(filepath.ToSlash(root), "/") + "/..."
		}
		err = errors.New("no scenario files (.yaml, .yml, .json) in this folder" + hint)
	}
	return files, err
}

// list follows links, as a mounted ConfigMap needs, and visits no folder twice.
func list(folder string, recursive bool, visited map[string]bool) ([]string, error) {
	key := identity(folder)
	if visited[key] {
		return nil, nil
	}
	visited[key] = true
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var files, below []string
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case ignored(entry.Name()), isConfig(path):
		case isFolder(path) && recursive:
			found, err := list(path, true, visited)
			if err != nil {
				return nil, err
			}
			below = append(below, found...)
		case !isFolder(path) && isScenarioFile(path):
			files = append(files, path)
		}
	}
	return append(files, below...), nil
}

// ignored is true of what editors and archivers leave, and of the schema that init writes.
func ignored(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || name == "__macosx" || strings.HasSuffix(name, ".schema.json")
}

// isConfig tells the operator's settings from a drill that happens to have their file's name.
func isConfig(path string) bool {
	if name := filepath.Base(path); name != "mockryx.yaml" && name != "mockryx.yml" {
		return false
	}
	text, err := os.ReadFile(path)
	return err == nil && !bytes.Contains(text, []byte("steps:"))
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isScenarioFile(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, ending(path))
}

func ending(path string) string { return strings.ToLower(filepath.Ext(path)) }

// identity is the same for every path that leads to one file.
func identity(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
