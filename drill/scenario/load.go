package scenario

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"mockryx/internal/strictyaml"
)

// The limits of a load.
const (
	maxFileBytes = 4 << 20
	maxDrills    = 100_000
	maxRepeat    = 10_000
	maxWait      = 10 * time.Minute
	maxWords     = 100_000
	maxBurst     = 1_000
)

// Load reads the drills at each path: a file, a folder, or "folder/..." for
// its subfolders too. vars overrides the defaults in the files. If any file is
// bad, no drill is returned, and the error lists every fault.
func Load(paths []string, vars map[string]string) ([]Drill, error) {
	return loadPaths(paths, vars).result()
}

// Survey returns what can be made out of the drills at paths, faults and all. They are to be looked at, never run.
func Survey(paths []string, vars map[string]string) []Drill {
	return slices.Concat(loadPaths(paths, vars).families...)
}

func loadPaths(paths []string, vars map[string]string) *loader {
	l := newLoader(vars)
	seen := map[string]bool{}
	for _, path := range paths {
		if strings.Contains(path, "://") { // it may hold a password
			l.failFile("PATH", errors.New("an address is no file of drills; give a gateway's as --gateway URL"))
			continue
		}
		files, err := find(path)
		if err != nil {
			l.failFile(path, err)
		}
		for _, file := range files {
			if key := identity(file); !seen[key] {
				seen[key] = true
				l.read(file, func() (fs.File, error) { return os.Open(file) })
			}
		}
	}
	return l
}

// LoadFS is [Load] for every YAML file in fsys. Positions start with prefix.
func LoadFS(fsys fs.FS, prefix string, vars map[string]string) ([]Drill, error) {
	l := newLoader(vars)
	for _, pattern := range []string{"*.yaml", "*/*.yaml"} {
		files, _ := fs.Glob(fsys, pattern) // the patterns are well formed
		for _, file := range files {
			l.read(prefix+file, func() (fs.File, error) { return fsys.Open(file) })
		}
	}
	return l.result()
}

// Parse is [Load] for the text of one file.
func Parse(path string, raw []byte, vars map[string]string) ([]Drill, error) {
	l := newLoader(vars)
	l.parse(path, raw)
	return l.result()
}

type loader struct {
	vars     map[string]string
	names    map[string]Position
	families [][]Drill // each drill's variants
	count    int       // of drills, after vary
	errs     strictyaml.Errors
	full     bool
}

func newLoader(vars map[string]string) *loader {
	return &loader{vars: vars, names: map[string]Position{}}
}

func (l *loader) result() ([]Drill, error) {
	// FAIL-CLOSED loader-one-bad-file
	if len(l.errs) > 0 {
		return nil, l.errs
	}
	// END-FAIL-CLOSED
	return slices.Concat(l.families...), nil
}

func (l *loader) failFile(path string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		path, err = pathErr.Path, pathErr.Err
	}
	l.errs = append(l.errs, &strictyaml.Error{At: Position{File: path}, Message: err.Error()})
}

func (l *loader) read(path string, open func() (fs.File, error)) {
	if l.full {
		return
	}
	file, err := open()
	if err != nil {
		l.failFile(path, err)
		return
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		l.failFile(path, err)
	case len(raw) > maxFileBytes:
		l.failFile(path, errors.New("the file is larger than the limit of 4 MiB for a scenario file"))
	default:
		l.parse(path, raw)
	}
}

func (l *loader) parse(path string, raw []byte) {
	r := &reader{Reader: strictyaml.Reader{File: path, JSON: ending(path) == ".json"}, overrides: l.vars}
	found := false
	for document := range r.Documents(raw) {
		found = true
		drill, variants := r.drill(document)
		l.add(r, drill, variants)
		if l.full || len(r.Errors()) >= strictyaml.MaxErrors {
			break
		}
	}
	if !found && r.Faults == 0 {
		l.failFile(path, errors.New("the file holds no drill"))
	}
	l.errs = append(l.errs, r.Errors()...)
}

func (l *loader) add(r *reader, drill Drill, variants []Variant) {
	if l.count+len(variants) > maxDrills {
		l.full = true
		r.FailAt(drill.At, 1, "", "more drills than the limit of 100,000, counted after vary")
		return
	}
	r.Expanded += len(drill.Family) * len(variants)
	if r.Expanded > strictyaml.MaxExpanded && r.Faults == 0 {
		r.FailAt(drill.At, 1, "", "the names of the variants are larger than the limit of 16 MiB for a file's expansion")
		return
	}
	claim := func(name string) bool {
		first, taken := l.names[name]
		if taken && name != "" {
			r.FailAt(drill.At, len(drill.Family), "first used at "+first.String(), "duplicate drill name %q", name)
			return false
		}
		l.names[name] = drill.At
		return true
	}
	unique := claim(drill.Family)
	family := make([]Drill, len(variants))
	for i, variant := range variants {
		drill.Name, drill.Variant, drill.Payload = variant.Name(drill.Family), variant, r.varied["payload"].texts[variant.Payload]
		if family[i] = drill; unique && drill.Name != drill.Family {
			claim(drill.Name)
		}
	}
	l.families, l.count = append(l.families, family), l.count+len(variants)
}
