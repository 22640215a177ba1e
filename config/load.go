package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"

	"mockryx/internal/safefile"
	"mockryx/internal/strictyaml"
)

const (
	defaultFile = "mockryx.yaml"
	maxFileMiB  = 16 // of the config, and of each file of keys or headers
)

// A layer is the settings from one source, by key, each in its final type.
type layer = map[string]any

// Load merges every source of settings. profile, if set, replaces the one that
// the operator chose, as a trigger does. Key files and header files are read,
// if the command has their flags, into the result's keys and Headers. Beside an
// error it returns the settings that it could read, which say where to report it.
func Load(flags *pflag.FlagSet, profile string) (Settings, error) {
	choice := func(flag, variable string) string {
		typed, _ := flags.GetString(flag) // a command may lack the flag
		return cmp.Or(typed, os.Getenv(variable))
	}
	file, chosen := choice("config", "MOCKRYX_CONFIG"), cmp.Or(profile, choice("profile", "MOCKRYX_PROFILE"))
	layers, paths, fileErr := fromFile(file, chosen)
	variables, variablesErr := fromVariables()
	s, err := merge(flags, append(layers, variables)...)
	s.Dir, s.ConfigPaths, err = filepath.Dir(file), paths, cmp.Or(fileErr, variablesErr, err)
	for _, flag := range [][]string{{"--config", file}, {"--profile", chosen}} {
		if flag[1] != "" {
			s.Chosen = append(s.Chosen, flag...)
		}
	}
	if err != nil || profile == "" {
		return s, err
	}
	// Else a deploy to one environment would be called held because another's gateway held.
	if own, _ := layers[1]["gateway"].(string); own != "" && own != s.Gateway {
		err = fmt.Errorf("profile %q names its own gateway, which --gateway or MOCKRYX_GATEWAY would override; remove one", profile)
	}
	return s, err
}

// LoadFlags is [Load] without the file and the variables.
func LoadFlags(flags *pflag.FlagSet) (Settings, error) { return merge(flags) }

func merge(flags *pflag.FlagSet, layers ...layer) (s Settings, err error) {
	typed, flagsErr := fromFlags(flags)
	layers = append(layers, typed)
	dropOverriddenKeys(layers)
	k := koanf.New("\x00") // keys are never split: a variable's name may hold dots
	for _, values := range slices.Insert(layers, 0, defaults()) {
		maps.DeleteFunc(values, func(_ string, value any) bool { return value == nil }) // those in error
		if err := k.Load(confmap.Provider(values, ""), nil); err != nil {
			return s, fmt.Errorf("merge settings: %w", err)
		}
	}
	if err := k.Unmarshal("", &s); err != nil {
		return s, fmt.Errorf("merge settings: %w", err)
	}
	s.Typed = typedKeys(typed)
	hasFlag := func(name string) bool { return flags.Lookup(name) != nil }
	err = cmp.Or(flagsErr, s.readKeys(hasFlag), s.readHeaders(hasFlag, typed["header_files"] != nil && typed["headers"] == nil), s.check())
	return s, err
}

func typedKeys(typed layer) map[string]bool {
	keys := map[string]bool{}
	for key := range typed {
		keys[key] = true
	}
	vars, _ := typed["vars"].(map[string]any)
	for name := range vars {
		keys["vars."+name] = true
	}
	return keys
}

func defaults() layer {
	values := layer{}
	for _, s := range settings {
		if text := s.Tag.Get("default"); text != "" {
			values[s.key()], _ = s.parse(text) // a test checks the defaults
		}
	}
	return values
}

// fromFile returns the file's layer and the profile's, and every path of drills that the file names.
func fromFile(path, profile string) (layers []layer, paths []string, err error) {
	// People use both endings, and a config that is passed over would switch their gates off.
	if _, err := os.Stat(defaultFile); path == "" && err != nil {
		if _, err := os.Stat("mockryx.yml"); err == nil {
			path = "mockryx.yml"
		}
	}
	named := path != ""
	path = cmp.Or(path, defaultFile)
	raw, err := safefile.Read(path, maxFileMiB)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !named && profile == "":
		return nil, nil, nil
	case err != nil:
		return nil, nil, fmt.Errorf("read the config file: %w", err)
	}
	r := &fileReader{Reader: strictyaml.Reader{File: path, Private: true}}
	base, profiles, err := r.parse(raw)
	if err != nil || profile == "" {
		return []layer{base}, r.scenarios, err
	}
	if profiles[profile] == nil {
		names := slices.Sorted(maps.Keys(profiles))
		return []layer{base}, r.scenarios, fmt.Errorf("%s has no profile %q (it has: %s)", path, profile, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return []layer{base, profiles[profile]}, r.scenarios, nil
}
