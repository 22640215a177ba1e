package app

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"mockryx/config"
	"mockryx/drill/scenario"
	"mockryx/scenarios"
)

// defaultFolder holds the drills if no path is named.
const defaultFolder = "scenarios"

// A Scope says where a job looked for its drills, and what it found there.
type Scope struct {
	Paths      scenario.Paths
	Loaded     map[string]bool // the names of the drills and their families, before any filter
	Subfolders []string        // those that hold drills which Paths leave out
}

// Load gives the job the drills at paths, or else where its settings say.
func (job *Job) Load(paths []string) error {
	if err := job.LoadPart(paths); err != nil {
		return err
	}
	return CheckUse(*job)
}

// LoadPart is [Job.Load] for one of several jobs that share their flags. The caller passes them all to [CheckUse].
func (job *Job) LoadPart(paths []string) error {
	s := &job.Settings
	if len(paths) == 0 {
		paths = s.Scenarios
	}
	if len(paths) == 0 {
		paths = []string{defaultFolder}
		if err := checkNoneBelow(); err != nil {
			return err
		}
	}
	drills, err := scenario.Load(paths, s.Vars)
	if err != nil {
		return err
	}
	job.Scope, job.loaded = Scope{Paths: paths, Loaded: map[string]bool{}}, drills
	for i := range drills {
		job.Scope.Loaded[drills[i].Name], job.Scope.Loaded[drills[i].Family] = true, true
	}
	for folder := range job.Scope.Paths.LeftOut() {
		job.Scope.Subfolders = append(job.Scope.Subfolders, folder)
	}
	job.Scope.Subfolders = slices.Compact(job.Scope.Subfolders)
	return job.selectDrills()
}

// checkNoneBelow refuses to pass over the user's own drills where nobody has chosen to.
func checkNoneBelow() error {
	for _, file := range (scenario.Paths{defaultFolder}).LeftOut() {
		name := strings.TrimPrefix(filepath.ToSlash(file), defaultFolder+"/")
		if _, err := fs.Stat(scenarios.Pack, name); err != nil {
			return fmt.Errorf("%s is in a subfolder, so it would not be run; "+
				"name the folders to run, or %s/... for all of them", file, defaultFolder)
		}
	}
	return nil
}

// Select keeps those of drills that the settings ask for, by the rules of [Job.Load].
func Select(s config.Settings, drills []scenario.Drill) ([]scenario.Drill, error) {
	job := Job{Settings: s, loaded: drills}
	if err := job.selectDrills(); err != nil {
		return nil, err
	}
	return job.Drills, CheckUse(job)
}

func (job *Job) selectDrills() (err error) {
	s := &job.Settings
	job.Drills, err = scenario.Select(job.loaded, scenario.Filter{Tags: s.Tags, Only: s.Only, Skip: s.Skip})
	if err != nil {
		return cmp.Or(job.checkFilters(), err)
	}
	var features []string
	for i := range job.Drills {
		features = append(features, strings.ToLower(job.Drills[i].Requires))
	}
	// Else a slip in --require or in the selection would switch a gate off.
	for _, feature := range s.Require {
		if !slices.Contains(features, strings.ToLower(feature)) {
			return fmt.Errorf("no selected drill requires %q, which --require names%s", feature, didYouMean(feature, features))
		}
	}
	return nil
}
