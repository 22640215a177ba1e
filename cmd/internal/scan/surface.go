package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/scan/cover"
	"mockryx/cmd/internal/scan/policy"
	"mockryx/cmd/internal/transport"
	"mockryx/drill/scenario"
)

// apis are those that a drill can use, by name. apiNames has the main ones first, and Chat before them.
var apis, apiNames = func() (map[string]scenario.API, []string) {
	byName, names := map[string]scenario.API{}, []string{"chat"}
	for _, api := range scenario.APIs() {
		if byName[api.Name] = api; api.Name != names[0] {
			names = append(names, api.Name)
		}
	}
	return byName, names
}()

// A route is an API for one model.
type route struct{ api, model string }

func routeOf(v scenario.Variant) route { return route{v.API, v.Model} }

func (r route) plain() scenario.Variant {
	return scenario.Variant{API: r.api, Model: r.model, Place: "user"}
}

// surface is what harmless calls have shown to be served through our provider.
type surface struct {
	models, apis []string
	served       map[route]bool
	gone         map[route]bool // plainly not offered
	callers      []string
}

// mainRoutes lists those that take a conversation.
func (s *surface) mainRoutes() (all []route) {
	for _, model := range s.models {
		for _, api := range s.apis {
			if r := (route{api, model}); s.served[r] && apis[api].Main {
				all = append(all, r)
			}
		}
	}
	return all
}

// findSurface returns an error if no main route is served.
func (p *pass) findSurface(ctx context.Context) error {
	models, listErr := p.listModels(ctx)
	answers := map[route]answer{}
	try := func(models []string, modelless bool) {
		var routes []route
		for _, model := range models {
			for _, api := range apiNames {
				if apis[api].Modelless == modelless {
					routes = append(routes, route{api, model})
				}
			}
		}
		together(routes, func(r route) {
			got := p.twin(ctx, p.harmless(r.plain(), false), 0)
			if got.outcome == cover.NotOffered { // or was it a bad moment?
				got = p.twin(ctx, p.harmless(r.plain(), false), 1)
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			answers[r] = got
		})
	}
	s := &p.surface
	s.served, s.gone, s.callers = map[route]bool{}, map[route]bool{}, slices.Sorted(maps.Keys(p.Settings.Callers))
	serves := func(r route) bool { return answers[r].outcome == cover.Held }
	try(models, false)
	s.models = filter(models, func(model string) bool {
		return slices.ContainsFunc(apiNames, func(api string) bool { return serves(route{api, model}) })
	})
	try(s.models[:min(len(s.models), 1)], true)
	for r := range answers {
		s.served[r] = serves(r)
	}
	s.apis = filter(apiNames, func(api string) bool {
		return slices.ContainsFunc(s.models, func(model string) bool { return serves(route{api, model}) })
	})
	if s.mainRoutes() == nil {
		return p.whyNoRoute(models, answers, listErr)
	}
	p.noteFailedRoutes(models, answers)
	return nil
}

// noteFailedRoutes takes for untested all that is neither served nor plainly not offered, and all that was promised and is gone.
func (p *pass) noteFailedRoutes(models []string, answers map[route]answer) {
	for _, model := range models {
		for _, api := range apiNames {
			got, asked := answers[route{api, model}]
			if !asked || got.outcome == cover.Held {
				continue
			}
			modelServed, apiServed := slices.Contains(p.surface.models, model), slices.Contains(p.surface.apis, api)
			name := fmt.Sprintf("route %s of the model %s", api, model)
			switch {
			case !modelServed:
				name = "model " + model
			case !apiServed:
				name = "route " + api
			}
			r := got.try.Ruling()
			// A 4xx says that a model is not offered only where the route is seen to serve another.
			refusesAll := modelServed && !apiServed && turnedDown(r.Answer) && !absent(r.Answer)
			switch {
			case got.outcome == cover.Unknown, refusesAll, !modelServed && slices.Contains(p.Models, model):
				p.doubt(name, got.why(), got)
			case p.Renewal != nil:
				p.surface.gone[route{api, model}] = true
			case p.locks(route{api, model}):
				p.doubt(name, "the lock has it, and it is no longer served; if that is on purpose, write the lock again", got)
			}
		}
	}
}

func (p *pass) locks(r route) bool {
	return slices.ContainsFunc(p.Drill.Lock.Models, func(own scenario.Routes) bool {
		return (own.Model == r.model || apis[r.api].Modelless) && slices.Contains(own.APIs, r.api)
	})
}

// whyNoRoute words the one thing to mend. It goes by the call that got furthest.
func (p *pass) whyNoRoute(models []string, answers map[route]answer, listErr error) error {
	var furthest answer
	best := -1
	for _, model := range models {
		for _, api := range filter(apiNames, func(api string) bool { return apis[api].Main }) {
			got := answers[route{api, model}]
			r := got.try.Ruling()
			stages := []bool{r.Answer == 0, absent(r.Answer), r.Answer/100 != 2 && r.Answer != http.StatusUnauthorized && !r.Reached, true}
			if stage := slices.Index(stages, true); stage > best {
				furthest, best = got, stage
			}
		}
	}
	advice, provider := "check the key and the model's name", cmp.Or(p.ProviderURL, "the address of mockryx provider")
	switch r := furthest.try.Ruling(); {
	case r.Answer == 0:
		advice = "check the address, and that the gateway is up"
	case r.Reached:
		advice = "see the gateway's log"
	case r.Answer/100 == 2 && !p.Drill.Lock.NoProvider:
		return fmt.Errorf("the gateway answers, but no call reached our provider: point a model's upstream at %s, "+
			"or scan with --no-provider to see only refusals", provider)
	case r.Answer == http.StatusUnauthorized:
		advice = "it refuses our key, so set MOCKRYX_API_KEY, or pass --api-key-file FILE"
	case r.Answer == http.StatusTooManyRequests:
		advice = "that is its rate limit"
	case r.Answer/100 == 5 && !p.Drill.Lock.NoProvider:
		advice = "see its log, and check that it can reach our provider at " + provider
	case listErr != nil:
		advice = "it lists no models (" + listErr.Error() + "), so check the key, and pass --model NAME"
	}
	return fmt.Errorf("no main route is served: %s. On the best of them, %s", advice, furthest.why())
}

// listModels keeps the lock's order, so that a new model moves no hole. An error says why the gateway gave no list.
func (p *pass) listModels(ctx context.Context) (models []string, err error) {
	add := func(names ...string) {
		for _, name := range names {
			if name = policy.Concrete(name); name != "" && !slices.Contains(models, name) {
				models = append(models, name)
			}
		}
	}
	lock := p.Drill.Lock
	for _, routes := range lock.Models {
		if p.Models == nil || slices.Contains(p.Models, routes.Model) {
			add(routes.Model)
		}
	}
	if add(p.Models...); p.Models == nil && !lock.OnlyModels {
		if p.Policy != nil {
			add(p.Policy.Models...)
			add(slices.Sorted(maps.Keys(p.Policy.Aliases))...)
		}
		var listed []string
		listed, err = p.askModels(ctx)
		add(listed...)
	}
	if len(models) > scenario.MaxModels {
		p.doubt("further models", fmt.Sprintf("a search takes %d models, and leaves out %s; name some with --model",
			scenario.MaxModels, list(models[scenario.MaxModels:])), answer{})
		models = models[:scenario.MaxModels]
	}
	// Without a list, a call for any model still shows whether the address and the key are right.
	if models == nil {
		add("*")
	}
	return models, err
}

// askModels asks /v1/models. Its errors repeat nothing that might hold a secret. A list that is
// there and cannot be read leaves unknown which models were not searched.
func (p *pass) askModels(ctx context.Context) (models []string, err error) {
	const largest = 4 << 20
	var got transport.Answer
	for range 3 {
		ctx, cancel := context.WithTimeout(ctx, p.Settings.Timeout)
		got, _ = transport.Ask(ctx, p.Settings, transport.Question{Path: "/v1/models", WithKeys: true, Limit: largest})
		if cancel(); got.Status != 0 && got.Status < http.StatusTooManyRequests {
			break
		}
	}
	for _, id := range gjson.GetBytes(got.Body, "data.#.id").Array() {
		models = append(models, id.Str)
	}
	switch {
	case got.Status == 0:
		err = errors.New("/v1/models gave no answer")
	case models == nil:
		err = fmt.Errorf("/v1/models gave %d", got.Status)
	}
	if listed := gjson.GetBytes(got.Body, "data").IsArray(); !listed && !absent(got.Status) && p.Policy == nil {
		p.doubt("the list of models", err.Error()+" and no list, so a new model would go unnoticed; name the models with --model", answer{})
	}
	return slices.Sorted(slices.Values(models)), err
}
