package policy

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mockryx/internal/canary"
	"mockryx/internal/nearmiss"
)

// A scannerAPI is a service that our provider can stand in for.
type scannerAPI struct {
	addresses map[string]string // the keys that hold its addresses, each with the variable that LiteLLM falls back on
	main      string            // the key of the address that gives the verdict
	ending    string            // what LiteLLM adds to that
}

func atAPIBase(variable, ending string) scannerAPI {
	return scannerAPI{map[string]string{"api_base": variable}, "api_base", ending}
}

const (
	generic  = "generic_guardrail_api"
	presidio = "presidio"
	bedrock  = "bedrock"
)

var scannerAPIs = map[string]scannerAPI{
	generic:             atAPIBase("GENERIC_GUARDRAIL_API_BASE", "/beta/litellm_basic_guardrail_api"),
	"lakera":            atAPIBase("LAKERA_API_BASE", "/v1/prompt_injection"),
	"lakera_v2":         atAPIBase("LAKERA_API_BASE", "/v2/guard"),
	"openai_moderation": atAPIBase("", "/moderations"),
	bedrock:             {map[string]string{"aws_bedrock_runtime_endpoint": "AWS_BEDROCK_RUNTIME_ENDPOINT"}, "aws_bedrock_runtime_endpoint", ""},
	presidio: {map[string]string{
		"presidio_analyzer_api_base":   "PRESIDIO_ANALYZER_API_BASE",
		"presidio_anonymizer_api_base": "PRESIDIO_ANONYMIZER_API_BASE",
	}, "presidio_analyzer_api_base", "/analyze"},
}

var (
	// builtIn guardrails call no service, and run no code of the user's.
	builtIn = []string{"litellm_content_filter", "tool_permission", "block_code_execution", "hide-secrets"}
	// className is a Python module and a class in it.
	className = regexp.MustCompile(`^[\pL\pN_-]+(\.[\pL\pN_-]+)+$`)
)

// inlineAddresses writes out the addresses that LiteLLM takes from variables which the guardrail does not name.
func (g guardrail) inlineAddresses(own tree) {
	for key, variable := range scannerAPIs[g.kind()].addresses {
		if address := cmp.Or(text(own[variable]), os.Getenv(variable)); text(g.params[key]) == "" && address != "" {
			g.params[key] = resolve(address, key, nil)
		}
	}
}

// scannerAddress gives each scanner a path of its own, so that one cannot answer for another.
func scannerAddress(g guardrail, provider string) string { return provider + "/scanner/" + g.ourName() }

// forCopy returns a guardrail's settings as they can run here, or nil if it needs a service that we cannot play.
// standIn is set if our provider plays its scanner.
func (g guardrail) forCopy(provider string) (params tree, standIn bool) {
	kind := g.kind()
	api, playable := scannerAPIs[kind]
	_, nearKnown := nearmiss.Nearest(kind, slices.Concat(builtIn, slices.Sorted(maps.Keys(scannerAPIs))))
	if !playable && (nearKnown || kind == "") { // a built-in one, or one of which the gateway is to say what it makes
		return maps.Clone(g.params), false
	}
	params, local, outside := keepLocal(g.params, provider)
	_, isKept := params[api.main].(keptAddress)
	switch {
	case kind == bedrock && g.params["checks"] != nil: // that is another API
		return nil, false
	case playable && isKept:
		for key := range api.addresses {
			if _, isKept := params[key].(keptAddress); !isKept {
				params[key] = scannerAddress(g, provider)
			}
		}
		return withoutSignIn(kind, params), false
	case playable:
		params = maps.Clone(g.params)
		for key := range api.addresses {
			// LiteLLM skips a generic guardrail that has no address. The others have a default, or it does not start.
			if kind != generic || text(params[key]) != "" {
				params[key] = scannerAddress(g, provider)
			}
		}
		return withoutSignIn(kind, params), true
	case outside == 0 && (local > 0 || kind == "custom_code" || className.MatchString(kind)):
		return params, false
	}
	return nil, false
}

// withoutSignIn gives Bedrock a fixed key, since any other way to sign in would ask AWS.
func withoutSignIn(kind string, params tree) tree {
	if kind != bedrock {
		return params
	}
	maps.DeleteFunc(params, func(key string, _ any) bool {
		return strings.HasPrefix(key, "aws_") && key != "aws_region_name" && key != scannerAPIs[bedrock].main
	})
	params["aws_access_key_id"], params["aws_secret_access_key"] = placeholderKey, placeholderKey
	for _, key := range []string{"guardrailIdentifier", "guardrailVersion"} {
		if isVariable(params[key]) {
			params[key] = placeholderKey
		}
	}
	return params
}

// readScanner adds the rules of a guardrail that we know only by what it stops.
func (p *Policy) readScanner(r Rule, g guardrail, o Options) {
	api, playable := scannerAPIs[g.kind()]
	params, path := g.params, ourPath(text(g.params[api.main]), o.Provider)
	if o.Start {
		if params, path = g.copied, ""; g.standIn {
			path = ourPath(scannerAddress(g, o.Provider), o.Provider)
		}
	}
	entities := slices.Sorted(maps.Keys(mapping(g.params["pii_entities_config"])))
	switch {
	case params == nil:
		p.skip(r.Guardrail, "the copy lacks it, as "+nameOf(g.kind())+" is not known to work without a service outside; scan a running gateway")
	case g.standIn && g.kind() == generic && isVariable(g.params[api.main]): // LiteLLM skips it if that is so for the gateway too
		p.skip(r.Guardrail, "its api_base comes from a variable; set that for the scan as it is set for the gateway")
	case playable && path != "":
		if g.kind() == presidio {
			p.readOurPresidio(r, entities, g.params)
		}
		ending := api.ending
		if g.kind() == bedrock {
			ending = fmt.Sprintf("/guardrail/%s/version/%s/apply", text(params["guardrailIdentifier"]), text(params["guardrailVersion"]))
		}
		r.Kind, r.Canary, r.Path = Scanner, canary.Flagged, strings.TrimSuffix(path, ending)+ending
		r.FailsClosed = params["unreachable_fallback"] != "fail_open" && params["fail_on_error"] != false
		r.Patience, _ = strconv.ParseFloat(text(params["timeout"]), 64)
		p.add(r)
	case g.kind() == presidio && entities != nil:
		p.readEntities(r, entities, g.params)
	default:
		r.Kind, r.MeantFor = Opaque, meantFor(g.kind())
		p.add(r)
	}
}

func meantFor(guardrail string) []string {
	personal := slices.Collect(maps.Values(canary.Entities))
	switch guardrail {
	case presidio:
		return personal
	case "hide-secrets", "hide_secrets":
		return slices.DeleteFunc(slices.Clone(canary.Secrets()), func(kind string) bool { return slices.Contains(personal, kind) })
	}
	return nil
}

// readOurPresidio adds the entities that our stand-in will find.
func (p *Policy) readOurPresidio(r Rule, entities []string, params tree) {
	if entities == nil {
		entities = slices.Sorted(maps.Keys(canary.Entities))
	}
	p.readEntities(r, slices.DeleteFunc(entities, func(name string) bool { return !isKind(canary.Entities[name]) }), params)
}

func (p *Policy) readEntities(r Rule, entities []string, params tree) {
	for _, name := range entities {
		r.Name = name
		switch sample, known := entitySamples[name]; {
		case slices.Contains(texts(params["presidio_entities_deny_list"]), name):
		case !known:
			p.skip(r.Guardrail+"."+nameOf(name), "no example of this entity is known")
		default:
			p.addExample(r, example{canary.Entities[name], sample, "the blue parcel"})
		}
	}
}

// guardCallbacks are the guards that an older LiteLLM config switches on as callbacks.
var guardCallbacks = regexp.MustCompile(`^(presidio|hide_secrets|banned_keywords|\w+_(moderations?|prompt_injection|content_safety))$`)

func (p *Policy) readCallbacks(config tree, o Options) {
	for _, name := range texts(mapping(config["litellm_settings"])["callbacks"]) {
		switch {
		case !guardCallbacks.MatchString(name):
		case o.Start:
			p.skip(name, "the copy runs no callbacks; declare it under guardrails, or scan a running gateway")
		default:
			p.add(Rule{Guardrail: name, Kind: Opaque, MeantFor: meantFor(name)})
		}
	}
}
