package config

import (
	"cmp"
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
		name := s.variable()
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

// checkVariableNames refuses a name that is made from a setting's flag, or is one letter off its variable.
// Other unknown names are left alone: Kubernetes, for one, sets MOCKRYX_PORT.
func checkVariableNames() error {
	var known []string
	byFlag := map[string]string{}
	for _, s := range settings {
		if s.Tag.Get("env") != "-" {
			known, byFlag[variableFor(s.flag())] = append(known, s.variable()), s.variable()
		}
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, "MOCKRYX_") || value == "" || slices.Contains(known, name) {
			continue
		}
		near, _ := nearmiss.Within(1, name, known)
		if meant := cmp.Or(byFlag[name], near); meant != "" {
			return fmt.Errorf("unknown variable %s; did you mean %q?", name, meant)
		}
	}
	return nil
}
