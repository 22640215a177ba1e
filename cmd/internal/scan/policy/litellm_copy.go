package policy

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/internal/canary"
)

var (
	// routing are the settings whose texts name only models, routes and strategies.
	routing = strings.Fields("fallbacks default_fallbacks context_window_fallbacks content_policy_fallbacks model_group_alias " +
		"model_alias_map retry_policy completion_model routing_strategy allowed_routes")
	// ofACall are the texts of a model's entry that shape its calls, whoever its vendor is.
	ofACall = strings.Fields("guardrails tags api_version additional_drop_params allowed_openai_params reasoning_effort thinking " +
		"extra_body stop cache_control_injection_points id mode base_model access_groups")
	// ofAVendor are the keys of a model that say where it is and how to sign in. The copy has its own.
	ofAVendor = regexp.MustCompile(`^(model$|api_(base|key)$|base_url$|custom_llm_provider$|litellm_credential_name$|aws_|vertex_|azure_)`)
	// needsMore are the switches that need a service outside, or would turn a scan's calls away.
	needsMore = regexp.MustCompile(`redis|database|_db|db_|kms|vault|cache|telemetry|health|alert|auth|sso|jwt|budget|` +
		`^[rt]pm|parallel|cost|enforce|trust_env|key$|token$|secret|password|credential|headers|url|endpoint`)
	vendorsModel = regexp.MustCompile(`^[\w-]+/\S+$`)
)

// copyLiteLLM takes the parts of a config that can run here, and then replaces what is private in them.
func copyLiteLLM(config tree, guardrails []guardrail, provider string) (*Copy, tree) {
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
			if !strings.HasPrefix(key, "x-") { // such a key holds anchors
				c.drop(nameOf(key))
			}
		}
	}
	file["model_list"], file["guardrails"] = c.models(items(config["model_list"]), provider), c.guardrails(guardrails)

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

	// Token counts, moderations and passthrough routes take their upstream from these, and not from a model's settings.
	variables := tree{"OPENAI_BASE_URL": provider}
	for _, vendor := range []string{"ANTHROPIC", "OPENAI", "GEMINI"} {
		variables[vendor+"_API_BASE"], variables[vendor+"_API_KEY"] = provider, placeholderKey
	}
	file["environment_variables"] = variables
	c.Env = []string{"LITELLM_MODE=PRODUCTION", "LITELLM_TELEMETRY=False", "HOST=127.0.0.1", "PYTHONUNBUFFERED=1"} // the first keeps it from reading .env
	// AWS's library would look for a real key in the user's files, and at the machine's metadata service.
	c.Env = append(c.Env, "AWS_EC2_METADATA_DISABLED=true", "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull, "AWS_CONFIG_FILE="+os.DevNull)
	for _, table := range []string{"MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES", "AUTOROUTER_PRESETS"} {
		c.Env = append(c.Env, "LITELLM_LOCAL_"+table+"=True")
	}
	file = c.replacePrivate(file, provider)
	mapping(file["general_settings"])["master_key"] = c.Key
	c.File, _ = yaml.Marshal(file) // it holds only what has just been decoded
	return c, file
}

func (c *Copy) drop(name string) {
	if !slices.Contains(c.Dropped, name) {
		c.Dropped = append(c.Dropped, name)
	}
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
	return standInFor(model)
}

// standInFor keeps models apart, since LiteLLM also serves each under this name.
func standInFor(model string) string { return standIn + "-" + digest(model) }

func (c *Copy) settings(section string, given tree) tree {
	kept := keep(given, routing...)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if _, stays := kept[key]; !stays && key != "master_key" && key != "pass_through_endpoints" {
			c.drop(section + "." + nameOf(key))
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
		params := c.ofModel(given)
		model := ourModel(text(given["model"]))
		if given["custom_llm_provider"] != nil && strings.Contains(text(given["model"]), "/") {
			model = standInFor(text(given["model"])) // what comes before the slash is then no vendor
		}
		if strings.HasPrefix(model, "azure/") && (params["api_version"] == nil || isVariable(params["api_version"])) {
			params["api_version"] = "2025-04-01-preview"
		}
		if strings.HasPrefix(model, standIn) && !slices.Contains(c.StandIns, name) {
			c.StandIns = append(c.StandIns, name)
		}
		params["model"], params["api_base"], params["api_key"] = model, provider, placeholderKey
		copied := tree{"model_name": name, "litellm_params": params}
		if info := c.ofModel(mapping(mapping(entry)["model_info"])); len(info) > 0 {
			copied["model_info"] = info
		}
		for _, key := range slices.Sorted(maps.Keys(mapping(entry))) {
			if copied[key] == nil && key != "model_info" {
				c.drop("the models' " + nameOf(key))
			}
		}
		all = append(all, copied)
	}
	return all
}

// ofModel returns what the copy takes from one part of a model's entry.
func (c *Copy) ofModel(given tree) tree {
	kept := keep(given, ofACall...)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if _, stays := kept[key]; !stays && !ofAVendor.MatchString(key) {
			c.drop("the models' " + nameOf(key))
		}
	}
	return kept
}

func (c *Copy) guardrails(guardrails []guardrail) []any {
	all := []any{}
	for _, g := range guardrails {
		if g.copied == nil {
			c.drop("the guardrail " + g.ourName())
			continue
		}
		for _, list := range []string{"patterns", "blocked_words"} {
			if given, isList := g.copied[list].([]any); isList {
				g.copied[list] = slices.DeleteFunc(slices.Clone(given), func(item any) bool {
					return isVariable(mapping(item)["pattern"]) || isVariable(mapping(item)["keyword"])
				})
			}
		}
		entry := maps.Clone(g.entry)
		entry["litellm_params"] = g.copied
		all = append(all, entry)
	}
	return all
}

// linkClasses lets LiteLLM find, beside the copy, each guardrail class that is beside the config.
// The module runs from where it is, so it finds its own files, and nothing of it is copied.
func (c *Copy) linkClasses(config string, guardrails []guardrail) {
	c.Files = map[string]string{}
	for _, g := range guardrails {
		if !className.MatchString(g.kind()) {
			continue
		}
		parts := strings.Split(g.kind(), ".")
		module := filepath.Join(parts[:len(parts)-1]...) + ".py"
		path, _ := filepath.Abs(beside(config, module))
		if _, err := os.Stat(path); err == nil { // if not, it is an installed module
			c.Files[module] = fmt.Sprintf("__file__ = %q\nexec(compile(open(__file__, 'rb').read(), __file__, 'exec'))\n", path)
		}
	}
}
