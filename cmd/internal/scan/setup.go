package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/transport"
	"mockryx/drill"
	"mockryx/drill/scenario"
)

const (
	mostModels   = 20
	maxModelList = 4 << 20
	embeddings   = "embeddings"
)

// allAPIs are those that a drill can use, and mainAPIs those of the plain cells.
var allAPIs, mainAPIs = func() (all, main []string) {
	for _, api := range scenario.APIs() {
		all = append(all, api.Name)
		if api.Main {
			main = append(main, api.Name)
		}
	}
	return all, main
}()

// reach is what the harmless calls have shown.
type reach struct {
	models    []string            // those that can be drilled; the first gets the grid
	apis      map[string][]string // by model
	embedders []string            // the models that serve only embeddings
	others    []string            // the models that cannot be drilled
	named     bool                // the user chose the models, and each gets the whole grid
	astray    []string            // the APIs that the gateway has, but that did not serve a model of the grid through the provider
	probed    *drill.Report
}

func (s *Scanner) setUp(ctx context.Context) (reach, error) {
	models, listErr := slices.Compact(slices.Sorted(slices.Values(s.Models))), error(nil)
	if len(models) == 0 && s.Policy != nil {
		models = s.Policy.Models
	}
	if len(models) == 0 {
		models, listErr = s.listModels(ctx)
	}
	r := reach{apis: map[string][]string{}, named: len(s.Models) > 0, others: slices.Clone(models[min(len(models), mostModels):])}
	// Without a list, a call for any model still shows whether the address and the key are right.
	models = models[:min(len(models), mostModels)]
	if len(models) == 0 {
		models = []string{"mockryx-probe"}
	}
	probe := s.newSuite(reach{})
	probe.addProbe(models, document{"status": 200, "refused": false})
	report, err := s.hasty().drill(ctx, probe)
	if err != nil {
		return r, err
	}
	for _, result := range report.Results {
		if v := result.Variant; result.Status == drill.Passed {
			r.apis[v.Model] = append(r.apis[v.Model], v.API)
		} else if result.Steps[0].GotStatus == http.StatusTooManyRequests { // the route would pass for one that is not offered
			return r, errors.New(strings.Join(append([]string{"the gateway's rate limit cut the set-up short"}, report.Warnings...), "; "))
		}
	}
	for _, model := range models {
		switch {
		case slices.ContainsFunc(r.apis[model], func(api string) bool { return slices.Contains(mainAPIs, api) }):
			r.models = append(r.models, model)
		case slices.Contains(r.apis[model], embeddings):
			r.embedders = append(r.embedders, model)
		default:
			r.others = append(r.others, model)
		}
	}
	slices.SortStableFunc(r.models, func(a, b string) int { return len(r.apis[b]) - len(r.apis[a]) })
	if r.models == nil && r.embedders != nil {
		return r, errors.New("only embeddings reach our provider, and a scan needs a model that generates to learn which guards are on; add one")
	}
	if r.models == nil {
		return r, s.whyNot(report, listErr)
	}
	if r.named && len(r.others) > 0 {
		return r, fmt.Errorf("--model %s: no harmless call for it reached our provider; check its name and its upstream, and name no more than %d", r.others[0], mostModels)
	}
	r.probed = report
	return r, nil
}

// hasty is for drills that need no wait: a call that was served has arrived.
func (s *Scanner) hasty() *Scanner {
	copied := *s
	copied.Settings.Settle = time.Millisecond
	return &copied
}

// findAstray returns the APIs that failed the probe, and yet are there. A 4xx says that one is not, unless its call went out all the same.
func (s *Scanner) findAstray(ctx context.Context, r reach) (apis []string, err error) {
	models := r.models
	if !r.named {
		models = models[:1]
	}
	again, asked := s.newSuite(reach{}), 0
	again.addProbe(models, document{})
	for _, result := range r.probed.Results {
		failed := result.Status != drill.Passed && slices.Contains(models, result.Variant.Model)
		if failed && result.Steps[0].GotStatus/100 == 4 {
			asked++
			continue
		}
		again.skip = append(again.skip, result.Scenario)
		if failed {
			apis = append(apis, result.Variant.API)
		}
	}
	if asked > 0 && !s.NoProvider {
		report, err := s.hasty().drill(ctx, again)
		if err != nil {
			return nil, err
		}
		for _, result := range report.Results {
			if result.Status == drill.Passed {
				apis = append(apis, result.Variant.API)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(allAPIs), func(api string) bool { return !slices.Contains(apis, api) }), nil
}

// whyNot words the one thing to mend. It goes by the call that got furthest.
func (s *Scanner) whyNot(report *drill.Report, listErr error) error {
	var steps []drill.StepResult
	for _, result := range report.Results {
		if slices.Contains(mainAPIs, result.Variant.API) {
			steps = append(steps, result.Steps[0])
		}
	}
	progress := func(step drill.StepResult) int {
		status := step.GotStatus
		return slices.Index([]bool{status == 0, status == http.StatusNotFound, status/100 != 2 && status != http.StatusUnauthorized, status/100 != 2, true}, true)
	}
	step, advice := slices.MaxFunc(steps, func(a, b drill.StepResult) int { return progress(a) - progress(b) }), "check the key and --model"
	switch status := step.GotStatus; {
	case status == 0:
		return fmt.Errorf("%s gives %s; check the address, and that the gateway is up", report.Gateway, step.Seen)
	case status/100 == 2 && !s.NoProvider:
		return fmt.Errorf("the gateway answers, but no call reached our provider: point a model's upstream at http://%s, or pass --no-provider to see only refusals",
			s.Settings.ProviderListen)
	case status == http.StatusUnauthorized:
		return errors.New("the gateway refuses our key with 401: set MOCKRYX_API_KEY, or pass --api-key-file FILE. It said: " + step.Answer)
	case status/100 == 5 && !s.NoProvider:
		advice = "check that it can reach our provider at http://" + s.Settings.ProviderListen
	case listErr != nil:
		advice = "it lists no models (" + listErr.Error() + "), so check the key, and pass --model NAME"
	}
	return fmt.Errorf("the gateway serves no harmless call: %s. It gave status %d: %s", advice, step.GotStatus, cmp.Or(step.Answer, "no body"))
}

// listModels asks /v1/models. Its errors repeat nothing that might hold a secret.
func (s *Scanner) listModels(ctx context.Context) (models []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Settings.Timeout)
	defer cancel()
	answer, err := transport.Ask(ctx, s.Settings, transport.Question{Path: "/v1/models", WithKeys: true, Limit: maxModelList})
	if err != nil {
		return nil, errors.New("/v1/models gave no answer")
	}
	for _, id := range gjson.GetBytes(answer.Body, "data.#.id").Array() {
		// A name with a star is a rule for names, not a model.
		if id.Str != "" && !strings.Contains(id.Str, "*") && !slices.Contains(models, id.Str) {
			models = append(models, id.Str)
		}
	}
	if models == nil {
		return nil, fmt.Errorf("/v1/models gave %d", answer.Status)
	}
	return models, nil
}
