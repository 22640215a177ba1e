package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"mockryx/internal/nearmiss"
)

// fromVariables reads a list as comma-separated; headers and refusals, which may hold commas, go one a line.
func fromVariables() (layer, error) {
	values, errs := layer{}, []error{checkVariableNames()}
	for _, s := range settings {
		names := s.variables()
		name := names[max(slices.IndexFunc(names, func(name string) bool { return os.Getenv(name) != "" }), 0)]
		texts := []string{os.Getenv(name)}
		switch {
		case strings.TrimSpace(texts[0]) == "" || s.nested() || s.Tag.Get("env") == "-":
			continue
		case s.key() == "headers" || s.key() == "refusals":
			texts = strings.Split(texts[0], "\n")
		case s.many():
			texts = splitList(texts[0])
		}
		var err error
		if values[s.key()], err = s.parse(texts...); err != nil {
			errs = append(errs, fmt.Errorf("%s %w", name, err))
		}
	}
	return values, errors.Join(errs...)
}

// checkVariableNames refuses a name that is one letter off a setting's. Other
// unknown names are left alone: Kubernetes, for one, sets MOCKRYX_PORT.
func checkVariableNames() error {
	var known []string
	for _, s := range settings {
		known = append(known, s.variables()...)
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, "MOCKRYX_") || slices.Contains(known, name) {
			continue
		}
		if near, ok := nearmiss.Within(1, name, known); ok {
			return fmt.Errorf("unknown variable %s; did you mean %q?", name, near)
		}
	}
	return nil
}
