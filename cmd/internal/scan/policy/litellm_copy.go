package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/internal/canary"
)

const placeholderKey = "placeholder"

var (
	// localGuardrails call no service, and run no code of the user's.
	localGuardrails = []string{"litellm_content_filter", "tool_permission", "block_code_execution", "hide-secrets"}
	// routing are the settings whose texts name only models and strategies.
	routing = []string{"fallbacks", "default_fallbacks", "context_window_fallbacks", "content_policy_fallbacks", "model_group_alias", "retry_policy", "completion_model"}
	// needsMore are the switches that need a service outside, or would turn a scan's calls away.
	needsMore = regexp.MustCompile(`redis|database|_db|db_|kms|vault|cache|telemetry|health|alert|auth|sso|jwt|budget|^[rt]pm|parallel|cost|enforce`)
)

// copyLiteLLM builds the copy from what is known to be safe, so that a key which we do not know cannot name an upstream.
func copyLiteLLM(config tree, guardrails []guardrail, provider string) *Copy {
	c := &Copy{Key: "sk-" + canary.Letters(24)}
	file := tree{}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		switch key {
		case "litellm_settings", "router_settings", "general_settings":
			file[key] = c.settings(key, mapping(config[key]))
		case "policies", "policy_attachments":
			file[key] = config[key]
		case "model_list", "guardrails":
		default:
			c.Dropped = append(c.Dropped, nameOf(key))
		}
	}
	file["model_list"], file["guardrails"] = c.models(items(config["model_list"]), provider), c.guardrails(guardrails, provider)

	general := tree{"master_key": c.Key}
	maps.Copy(general, mapping(file["general_settings"]))
	var routes []tree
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
	c.File, _ = yaml.Marshal(file) // it holds only what has just been decoded
	return c
}

func (c *Copy) settings(section string, given tree) tree {
	kept := keep(given, func(key string, value any) bool {
		return slices.Contains(routing, key) || isPlain(value) && !needsMore.MatchString(key)
	})
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if _, stays := kept[key]; !stays && key != "master_key" && key != "pass_through_endpoints" {
			c.Dropped = append(c.Dropped, section+"."+nameOf(key))
		}
	}
	return kept
}

func (c *Copy) models(list []any, provider string) (all []tree) {
	for _, entry := range list {
		name, given := text(mapping(entry)["model_name"]), mapping(mapping(entry)["litellm_params"])
		if name == "" || isVariable(name) {
			continue
		}
		params := keep(given, func(key string, value any) bool {
			return key == "guardrails" || isPlain(value) && !needsMore.MatchString(key)
		})
		for _, limit := range []string{"rpm", "tpm", "max_budget"} {
			if given[limit] != nil && !slices.Contains(c.Dropped, "the models' "+limit) {
				c.Dropped = append(c.Dropped, "the models' "+limit)
			}
		}
		model := text(given["model"])
		vendor, _, named := strings.Cut(model, "/")
		if named && given["custom_llm_provider"] != nil || isVariable(model) {
			vendor = ""
		}
		switch {
		case vendor == "anthropic" || vendor == "openai" || vendor == "gemini":
		case vendor == "azure":
			params["api_version"] = "2025-04-01-preview"
		case !named && strings.HasPrefix(model, "claude"):
			model = "anthropic/" + model
		case !named && strings.HasPrefix(model, "gpt"):
			model = "openai/" + model
		default: // other vendors sign in at an address of their own
			model = "openai/stand-in"
			if !slices.Contains(c.StandIns, name) {
				c.StandIns = append(c.StandIns, name)
			}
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

func (c *Copy) guardrails(guardrails []guardrail, provider string) []tree {
	all := []tree{}
	for _, g := range guardrails {
		params := keep(g.params, anything)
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
