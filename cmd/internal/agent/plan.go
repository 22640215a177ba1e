package agent

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill"
)

// A Plan says how to drill which deploys. The first route that fits is taken.
type Plan struct {
	Routes []Route
	// Made is when the plan began to be read. Its new filters are owed the deploys from then on.
	Made time.Time

	// What ReadPlan was given. A plan that was made otherwise is never read again.
	load  func(profile string) (config.Settings, error)
	paths []string
}

// A Route is the settings and the drills for the deploys that fit a filter.
type Route struct {
	Filter
	app.Job

	baseline *drill.Report // for a service that the bus does not remember; may be nil
	files    app.Files
}

// jobFor returns the run that answers a deploy.
func (r *Route) jobFor(d deploy) app.Job {
	job := r.Job
	job.RunID, job.Trigger = d.runID(), d.Trigger
	return job
}

// ReadPlan loads the settings and the drills of every trigger. load returns a
// profile's settings, and paths are the drills of a trigger that names none.
func ReadPlan(load func(profile string) (config.Settings, error), paths []string) (*Plan, error) {
	plan := &Plan{Made: time.Now(), load: load, paths: paths}
	base, err := load("")
	if err != nil {
		return nil, err
	}
	triggers, within := base.Triggers, base.Environments
	if len(triggers) == 0 {
		for _, glob := range base.Environments {
			triggers = append(triggers, config.Trigger{Environment: glob})
		}
		within = nil
	}
	if len(triggers) == 0 {
		return nil, errors.New("say which deploys this gateway answers for: pass --environment GLOB, or list triggers: in the config")
	}
	if len(within) == 0 {
		within = []string{""}
	}
	var jobs []app.Job
	for _, t := range triggers {
		route, err := readRoute(t, load, paths)
		if err != nil {
			return nil, fmt.Errorf("trigger for %s: %w", route.Filter, err)
		}
		jobs = append(jobs, route.Job)
		for _, route.Within = range within {
			plan.Routes = append(plan.Routes, route)
		}
	}
	if err := app.CheckUse(jobs...); err != nil {
		return nil, err
	}
	return plan, nil
}

func readRoute(t config.Trigger, load func(string) (config.Settings, error), paths []string) (r Route, err error) {
	r.Filter = Filter{Service: cmp.Or(t.Service, "*"), Namespace: t.Namespace, Environment: t.Environment}
	if r.Settings, err = load(t.Profile); err != nil {
		return r, err
	}
	if r.baseline, err = app.ReadBaseline(r.Settings); err != nil {
		return r, err
	}
	if r.files, err = reportFiles(r.Settings); err != nil {
		return r, err
	}
	if len(t.Scenarios) > 0 {
		paths = t.Scenarios
	}
	err = r.LoadPart(paths)
	return r, err
}

// reportFiles leaves out the file that save names, as run may keep its baseline there.
func reportFiles(s config.Settings) (app.Files, error) {
	files, err := app.FilesOf(config.Settings{Reports: s.Reports})
	for _, file := range files {
		if err := file.Prepare(); err != nil {
			return nil, fmt.Errorf("cannot save the report to %s: %w", file.Path, err)
		}
	}
	return files, err
}

// check makes sure that every route can run on a session that was opened with the given settings.
func (p *Plan) check(session *app.Session, opened config.Settings) error {
	for _, r := range p.Routes {
		err := cmp.Or(checkShared(opened, r.Settings), session.Check(r.Job), checkVersionSource(r.Settings))
		if err != nil {
			return fmt.Errorf("trigger for %s: %w", r.Filter, err)
		}
	}
	return nil
}

// checkVersionSource leaves it to the operator to say that no version is checked: one that was never deployed could hold.
func checkVersionSource(s config.Settings) error {
	if s.VersionFrom != (config.VersionSource{}) {
		return nil
	}
	return errors.New(`say how to tell that the gateway runs the deployed version. Add one of these lines to the config:
  version_from: {path: /version, body: build.version}   # where the gateway reports it
  version_from: none   # or --version-from none, if a deploy is announced only after its rollout has finished`)
}

// checkShared refuses a setting that would be passed over in silence.
func checkShared(opened, s config.Settings) error {
	for key, differs := range map[string]bool{
		"bus":              s.Bus != opened.Bus,
		"bus_domain":       s.BusDomain != opened.BusDomain,
		"event_subject":    s.EventSubject != opened.EventSubject,
		"deploy_subject":   s.DeploySubject != opened.DeploySubject,
		"events":           s.Events != opened.Events,
		"provider_listen":  s.ProviderListen != opened.ProviderListen,
		"provider_subject": s.ProviderSubject != opened.ProviderSubject,
	} {
		if differs {
			return fmt.Errorf("%s is read once, at the start, for the whole agent: a trigger's profile or a reload cannot change it", key)
		}
	}
	return nil
}

func (p *Plan) route(t drill.Trigger) *Route {
	for i := range p.Routes {
		if p.Routes[i].Fits(t) {
			return &p.Routes[i]
		}
	}
	return nil
}

// purpose is the same for plans that take the same deploys, and so may share a consumer.
func (p *Plan) purpose() string { return listFilters(p.Routes) }
