package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/internal/canary"
)

var (
	// localGuardrails call no service, and run no code of the user's.
	localGuardrails = []string{"litellm_content_filter", "tool_permission", "block_code_execution", "hide-secrets"}
	// routing are the settings whose texts name only models and strategies.
	routing = []string{"fallbacks", "default_fallbacks", "context_window_fallbacks", "content_policy_fallbacks", "model_group_alias", "retry_policy", "completion_model"}
	// needsMore are the switches that need a service outside, or would turn a scan's calls away.
	needsMore = regexp.MustCompile(`redis|database|_db|db_|kms|vault|cache|telemetry|health|alert|auth|sso|jwt|budget|` +
		`^[rt]pm|parallel|cost|enforce|trust_env|key$|token$|secret|password|credential|headers|url|endpoint`)
	vendorsModel = regexp.MustCompile(`^[\w-]+/\S+$`)
)

// copyLiteLLM takes the parts of a config that can run here, and then replaces what is private in them.
func copyLiteLLM(config tree, guardrails []guardrail, provider string) (*Copy, error) {
	c := &Copy{Key: "sk-" + canary.Letters(24)}
	file := tree{}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		switch key {
		case "litellm_settings", "router_settings", "general_settings":
			file[key] = withOurVendors(c.settings(key, mapping(config[key])), items(config["model_list"]))
		case "policies", "policy_attachments":
			file[key] = config[key]
		case "model_list", "guardrails":
		default:
			c.Dropped = append(c.Dropped, nameOf(key))
		}
	}
	file["model_list"], file["guardrails"] = c.models(items(config["model_list"]), provider), c.guardrails(guardrails, provider)

	general := tree{}
	maps.Copy(general, mapping(file["general_settings"]))
	var routes []any
	for _, route := range items(mapping(config["general_settings"])["pass_through_endpoints"]) {
		routes = append(routes, tree{"path": text(mapping(route)["path"]), "target": provider + text(mapping(route)["path"])})
	}
	file["general_settings"] = general
	if routes != nil {
		general["pass_through_endpoints"] = routes
	}

	// Token counts and passthrough routes take their upstream from these, and not from a model's settings.
	variables := tree{}
	for _, vendor := range []string{"ANTHROPIC", "OPENAI", "GEMINI"} {
		variables[vendor+"_API_BASE"], variables[vendor+"_API_KEY"] = provider, placeholderKey
	}
	file["environment_variables"] = variables
	c.Env = []string{"LITELLM_MODE=PRODUCTION", "LITELLM_TELEMETRY=False", "HOST=127.0.0.1", "PYTHONUNBUFFERED=1"} // the first keeps it from reading .env
	for _, table := range []string{"MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES", "AUTOROUTER_PRESETS"} {
		c.Env = append(c.Env, "LITELLM_LOCAL_"+table+"=True")
	}
	file = replacePrivate(file, provider)
	mapping(file["general_settings"])["master_key"] = c.Key
	c.File, _ = yaml.Marshal(file) // it holds only what has just been decoded
	return c, checkCopy(file, config, provider)
}

// keep returns the entries of t that are switches or numbers and need nothing more, and those that are named.
func keep(t tree, named ...string) tree {
	kept := tree{}
	for key, value := range t {
		if slices.Contains(named, key) || isPlain(value) && !needsMore.MatchString(key) {
			kept[key] = value
		}
	}
	return kept
}

// withOurVendors puts a stand-in wherever settings name a vendor of their own, as a fallback or an alias can.
func withOurVendors(settings tree, models []any) any {
	return rewrite(settings, place{}, func(at place, value any) any {
		name := text(value)
		serves := func(entry any) bool { return fitsGlob(text(mapping(entry)["model_name"]), name) }
		switch {
		case at.key == "custom_llm_provider":
			return "openai"
		case vendorsModel.MatchString(name) && !slices.ContainsFunc(models, serves):
			return ourModel(name)
		}
		return value
	})
}

const standIn = "openai/stand-in"

// ourModel returns a model with its vendor if our provider can play that vendor. The others sign in at an address of their own.
func ourModel(model string) string {
	switch vendor, _, named := strings.Cut(model, "/"); {
	case named && slices.Contains([]string{"anthropic", "openai", "gemini", "azure"}, vendor):
		return model
	case !named && strings.HasPrefix(model, "claude"):
		return "anthropic/" + model
	case !named && strings.HasPrefix(model, "gpt"):
		return "openai/" + model
	}
	return standIn
}

func (c *Copy) settings(section string, given tree) tree {
	kept := keep(given, routing...)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if _, stays := kept[key]; !stays && key != "master_key" && key != "pass_through_endpoints" {
			c.Dropped = append(c.Dropped, section+"."+nameOf(key))
		}
	}
	return kept
}

func (c *Copy) models(list []any, provider string) (all []any) {
	for _, entry := range list {
		name, given := text(mapping(entry)["model_name"]), mapping(mapping(entry)["litellm_params"])
		if name == "" || isVariable(name) {
			continue
		}
		params := keep(given, "guardrails")
		for _, limit := range []string{"rpm", "tpm", "max_budget"} {
			if given[limit] != nil && !slices.Contains(c.Dropped, "the models' "+limit) {
				c.Dropped = append(c.Dropped, "the models' "+limit)
			}
		}
		model := ourModel(text(given["model"]))
		if given["custom_llm_provider"] != nil && strings.Contains(text(given["model"]), "/") {
			model = standIn // what comes before the slash is then no vendor
		}
		if strings.HasPrefix(model, "azure/") {
			params["api_version"] = "2025-04-01-preview"
		}
		if model == standIn && !slices.Contains(c.StandIns, name) {
			c.StandIns = append(c.StandIns, name)
		}
		params["model"], params["api_base"], params["api_key"] = model, provider, placeholderKey
		all = append(all, tree{"model_name": name, "litellm_params": params})
	}
	return all
}

// scannerAddress gives each scanner a path of its own, so that one cannot answer for another.
func scannerAddress(g guardrail, provider string) string {
	return provider + "/scanner/" + nameOf(g.name)
}

func (c *Copy) guardrails(guardrails []guardrail, provider string) []any {
	all := []any{}
	for _, g := range guardrails {
		params := maps.Clone(g.params)
		for _, list := range []string{"patterns", "blocked_words"} {
			if given, isList := params[list].([]any); isList {
				params[list] = slices.DeleteFunc(slices.Clone(given), func(item any) bool {
					return isVariable(mapping(item)["pattern"]) || isVariable(mapping(item)["keyword"])
				})
			}
		}
		switch address := scannerAddress(g, provider); {
		case g.kind() == "generic_guardrail_api":
			params["api_base"], params["api_key"] = address, placeholderKey
		case g.kind() == "presidio":
			params["presidio_analyzer_api_base"], params["presidio_anonymizer_api_base"] = address, address
		case !slices.Contains(localGuardrails, g.kind()):
			c.Dropped = append(c.Dropped, "the guardrail "+nameOf(g.name))
			continue
		}
		all = append(all, tree{"guardrail_name": g.name, "litellm_params": params})
	}
	return all
}
