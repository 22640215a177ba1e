package app

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"mockryx/config"
	"mockryx/drill/scenario"
	"mockryx/internal/nearmiss"
)

// A choice is one value of a setting that means nothing unless a drill answers to it.
type choice struct {
	flag, key, value string
	typed            bool   // on the command line
	lack             string // completes "no drill ..."
	fits             func(scenario.Drill) bool
	names            func(scenario.Drill) []string // what may have been meant
}

func filters(s *config.Settings) (all []choice) {
	for _, tag := range s.Tags {
		all = append(all, choice{
			flag: "--tag", key: "tags", value: tag, typed: s.Typed["tags"], lack: "has this tag",
			fits:  func(d scenario.Drill) bool { return d.Tagged(tag) },
			names: func(d scenario.Drill) []string { return d.Tags },
		})
	}
	for _, pattern := range s.Only {
		all = append(all, choice{
			flag: "--only", key: "only", value: pattern, typed: s.Typed["only"], lack: "has such a name",
			fits:  func(d scenario.Drill) bool { return d.Chosen(pattern) },
			names: func(d scenario.Drill) []string { return []string{d.Family} },
		})
	}
	return all
}

func choices(s *config.Settings) []choice {
	all := filters(s)
	for _, name := range slices.Sorted(maps.Keys(s.Vars)) {
		all = append(all, choice{
			flag: "--var", key: "vars", value: name, typed: s.Typed["vars."+name], lack: "reads it",
			fits:  func(d scenario.Drill) bool { return slices.Contains(d.Vars, name) },
			names: func(d scenario.Drill) []string { return d.Vars },
		})
	}
	for _, path := range s.WatchLogs {
		// scan reads the config's logs with no drill, and writes them beside its lock. So only a wrong name is a slip there.
		if _, err := os.Stat(path); err == nil && !s.Typed["watch_logs"] {
			continue
		}
		all = append(all, choice{
			flag: "--watch-log", key: "watch_logs", value: path, typed: s.Typed["watch_logs"], lack: "has expect.logs",
			fits:  readsLogs,
			names: func(scenario.Drill) []string { return nil },
		})
	}
	return all
}

func readsLogs(d scenario.Drill) bool {
	return d.Lock != nil || slices.ContainsFunc(d.Steps, func(s scenario.Step) bool { return s.Expect.NeverLogged != nil })
}

// CheckUse refuses a tag, a pattern, a var or a log that changes nothing, since the run would not be the one
// that was meant. A flag is for this command, so a drill that one of the jobs runs must answer to it.
// The config and the variables serve many commands, so any drill of the config will do for them.
func CheckUse(jobs ...Job) error {
	var running, loaded [][]scenario.Drill
	for i := range jobs {
		running, loaded = append(running, jobs[i].Drills), append(loaded, jobs[i].loaded)
	}
	for i := range jobs {
		s := &jobs[i].Settings
		others := sync.OnceValue(func() []scenario.Drill { return configDrills(s) })
		errs := []error{jobs[i].checkModel()}
		for _, c := range choices(s) {
			switch {
			case c.fitsAny(running...):
			case c.typed:
				errs = append(errs, c.unused(loaded...))
			case !c.fitsAny(loaded...) && !c.fitsAny(others()):
				errs = append(errs, c.unused(append(loaded, others())...))
			}
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	return nil
}

// checkFilters names the filters that fit no loaded drill, if any are why none was selected.
func (job *Job) checkFilters() error {
	var errs []error
	for _, c := range filters(&job.Settings) {
		if !c.fitsAny(job.loaded) {
			errs = append(errs, c.unused(job.loaded))
		}
	}
	return errors.Join(errs...)
}

// configDrills returns the drills in the default folder and wherever the config points, subfolders included.
func configDrills(s *config.Settings) []scenario.Drill {
	var paths []string
	for _, path := range slices.Concat(s.Scenarios, s.ConfigPaths, []string{defaultFolder}) {
		paths = append(paths, strings.TrimSuffix(path, "/...")+"/...")
	}
	return scenario.Survey(paths, s.Vars)
}

func (c choice) fitsAny(lists ...[]scenario.Drill) bool {
	return slices.ContainsFunc(lists, func(drills []scenario.Drill) bool { return slices.ContainsFunc(drills, c.fits) })
}

func (c choice) unused(known ...[]scenario.Drill) error {
	var names []string
	for _, d := range slices.Concat(known...) {
		names = append(names, c.names(d)...)
	}
	hint := didYouMean(c.value, names)
	switch {
	case !c.typed:
		return fmt.Errorf("%s: %s has no effect: no drill of this run or of the config's scenarios %s%s", c.key, c.value, c.lack, hint)
	case c.fitsAny(known...):
		hint = "; only, skip or tags leave out those that do"
	}
	return fmt.Errorf("%s %s has no effect: no drill of this run %s%s", c.flag, c.value, c.lack, hint)
}

// checkModel refuses a --var model that a drill reads, and then replaces in every variant.
func (job *Job) checkModel() error {
	if !job.Settings.Typed["vars.model"] {
		return nil
	}
	wanted, drilled := job.Settings.Vars["model"], map[string]bool{}
	for i := range job.Drills {
		if d := &job.Drills[i]; d.Variant.Model == "" || d.Variant.Model == wanted {
			drilled[d.Family] = true
		}
	}
	for i := range job.Drills {
		if d := &job.Drills[i]; !drilled[d.Family] && slices.Contains(d.Vars, "model") {
			return fmt.Errorf("%s: --var model has no effect on %s, whose vary.model sends it to %q; "+
				"add %q to that list, or leave the drill out", d.At, d.Family, d.Variant.Model, wanted)
		}
	}
	return nil
}

func didYouMean(word string, names []string) string {
	slices.Sort(names)
	if near, ok := nearmiss.Nearest(word, slices.Compact(names)); ok {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}
