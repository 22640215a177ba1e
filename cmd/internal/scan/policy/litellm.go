package policy

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A guardrail is one entry of LiteLLM's list.
type guardrail struct {
	name          string
	entry, params tree
	// copied are its params in the copy, if it is there. standIn is set if our provider then plays its scanner.
	copied  tree
	standIn bool
}

func (g guardrail) ourName() string { return cmp.Or(nameOf(g.name), nameAfter(g.name)) }

func (g guardrail) kind() string { return text(g.params["guardrail"]) }

func (p *Policy) readLiteLLM(path string, config tree, o Options) error {
	if err := include(path, config); err != nil {
		return err
	}
	secrets, own := privateIn(config, o.Provider), maps.Clone(mapping(config["environment_variables"]))
	resolve(config, "", own)
	p.Gateway, p.Guardrails = LiteLLM, map[string]string{}
	for _, entry := range items(config["model_list"]) {
		name := Concrete(text(mapping(entry)["model_name"]))
		if name != "" && !isVariable(name) && !slices.Contains(p.Models, name) {
			p.Models = append(p.Models, name)
		}
	}
	if p.Models == nil && o.Start {
		return fmt.Errorf("the policy %s names no model in model_list, so its copy would serve nothing", path)
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if key != "guardrails" && !strings.HasPrefix(key, "x-") { // such a key holds anchors
			p.skipUnreadKey(key, config[key])
		}
		if slices.Contains(ruleKeys, key) {
			p.skip(key, strayRules)
		}
		if strings.HasSuffix(key, "_settings") {
			p.skipUnreadKey(key+".guardrails", mapping(config[key])["guardrails"])
		}
	}
	var guardrails []guardrail
	for i, entry := range items(config["guardrails"]) {
		g := guardrail{name: text(mapping(entry)["guardrail_name"]), entry: mapping(entry)}
		g.params = mapping(g.entry["litellm_params"])
		if g.name == "" || g.params == nil {
			return fmt.Errorf("the policy %s: entry %d of guardrails needs guardrail_name and litellm_params", path, i+1)
		}
		p.Guardrails[g.name] = g.ourName()
		p.skipStrayRules(g.ourName(), g.entry)
		if err := inlineWords(g.params); err != nil {
			return err
		}
		if g.inlineAddresses(own); o.Start {
			g.copied, g.standIn = g.forCopy(o.Provider)
		}
		guardrails = append(guardrails, g)
	}
	served := config
	if o.Start {
		p.Copy, served = copyLiteLLM(config, guardrails, o.Provider)
		if err := secrets.check(served); err != nil {
			return fmt.Errorf("the policy %s: %w", path, err)
		}
		p.Copy.linkClasses(path, guardrails)
	}
	p.readAliases(served)
	for i := range guardrails {
		p.readGuardrail(guardrails, i, config, o)
	}
	p.readCallbacks(config, o)
	if guardrails != nil {
		p.readModelList(config)
		if mapping(config["general_settings"])["pass_through_endpoints"] != nil {
			p.skip("pass_through_endpoints", "a scan does not know what these routes take; drill them with an http step")
		}
	}
	return nil
}

// readGuardrail adds a guardrail's rules for each side of the call on which it acts.
func (p *Policy) readGuardrail(all []guardrail, index int, config tree, o Options) {
	g := all[index]
	base := Rule{Guardrail: g.ourName()}
	var why string
	if !isTrue(g.params["default_on"]) {
		base.Models, why = attachedTo(g.name, config, p.Models)
		if base.Models == nil {
			base.Fix = "default_on: true"
		}
	}
	if base.Fix != "" && isVariable(g.params["default_on"]) {
		why = "its default_on comes from a variable; set that for the scan as it is set for the gateway"
	}
	sameID := func(other guardrail) bool { return text(other.entry["guardrail_id"]) == text(g.entry["guardrail_id"]) }
	if text(g.entry["guardrail_id"]) != "" && slices.ContainsFunc(all[:index], sameID) {
		base.Fix = "a guardrail_id of its own"
	}
	if isTrue(g.params["scan_only_tool_results"]) || g.params["stream_scope"] != nil && g.params["stream_scope"] != "both" {
		why = "it is set to look at only some calls"
	}
	if why != "" {
		p.skip(base.Guardrail, why)
		return
	}
	for _, base.InAnswer = range p.sidesOf(g) {
		switch g.kind() {
		case "litellm_content_filter":
			p.readFilter(base, g.params)
		case "tool_permission":
			p.readToolRules(base, g, all)
		default:
			p.readScanner(base, g, o)
		}
	}
}

// sidesOf returns false if a guardrail acts on requests, and true if on answers.
func (p *Policy) sidesOf(g guardrail) (sides []bool) {
	if g.params["mode"] == nil {
		p.skip(g.ourName(), "it has no mode")
	}
	var requests, answers bool
	for _, mode := range texts(g.params["mode"]) {
		switch mode {
		case "pre_call", "during_call":
			requests = true
		case "post_call":
			answers = true
		default:
			p.skip(g.ourName(), "a scan does not drill the mode "+cmp.Or(nameOf(mode), "by tags"))
		}
	}
	if scope := g.params["presidio_filter_scope"]; g.kind() == presidio && (scope == "output" || scope == "both") {
		requests, answers = requests && scope == "both", requests || answers
	}
	if requests {
		sides = append(sides, false)
	}
	if answers {
		sides = append(sides, true)
	}
	return sides
}

func (p *Policy) readFilter(r Rule, params tree) {
	const fromVariable = "its text comes from a variable, which may hold a secret"
	for _, item := range items(params["patterns"]) {
		entry, r := mapping(item), r
		r.Name = cmp.Or(text(entry["pattern_name"]), text(entry["name"]), nameAfter(text(entry["pattern"])))
		known, isKnown := prebuilt[r.Name]
		switch isPrebuilt := entry["pattern_type"] == "prebuilt"; {
		case isPrebuilt && isKnown:
			p.addExample(r, known)
		case isPrebuilt:
			p.skip(r.Guardrail+"."+nameOf(r.Name), "no example of this prebuilt pattern is known")
		case isVariable(entry["pattern"]):
			p.skip(r.Guardrail+"."+nameOf(r.Name), fromVariable)
		default:
			p.addPattern(r, fromPython(text(entry["pattern"])), true)
		}
	}
	for _, item := range items(params["blocked_words"]) {
		word := text(mapping(item)["keyword"])
		r.Name = cmp.Or(nameOf(word), nameAfter(word))
		if isVariable(word) {
			p.skip(r.Guardrail+"."+nameOf(strings.TrimPrefix(word, fromEnvironment)), fromVariable)
		} else {
			p.addPattern(r, strings.ReplaceAll(regexp.QuoteMeta(word), `\*`, ".?"), true)
		}
	}
	for _, item := range items(params["categories"]) {
		p.skip(r.Guardrail+"."+nameOf(text(mapping(item)["category"])), "a category's words are the gateway's own")
	}
	if params["competitor_intent_config"] != nil {
		p.skip(r.Guardrail+".competitor_intent", "a scan cannot write a text of that intent")
	}
	if len(items(params["patterns"]))+len(items(params["blocked_words"]))+len(items(params["categories"])) == 0 {
		p.skip(r.Guardrail, "it has no patterns, blocked_words or categories; check the spelling of those keys")
	}
}

// readModelList adds the rule that no other model is served, unless the config has a place for any name.
func (p *Policy) readModelList(config tree) {
	// A key that is limited to some models gets 401 or 403.
	r := Rule{Guardrail: "model_list", Kind: Model, Statuses: []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}}
	open := slices.ContainsFunc(items(config["model_list"]), func(entry any) bool { return strings.Contains(text(mapping(entry)["model_name"]), "*") })
	for _, section := range []string{"router_settings", "litellm_settings", "general_settings"} {
		settings := mapping(config[section])
		anyName := func(entry any) bool { return mapping(entry)["*"] != nil }
		open = open || settings["default_fallbacks"] != nil || settings["completion_model"] != nil || isTrue(settings["pass_through_all_models"]) ||
			slices.ContainsFunc(items(settings["fallbacks"]), anyName)
	}
	if open {
		p.skip(r.Guardrail, "it has a wildcard or a default for any name")
	} else {
		p.add(r)
	}
}

// attachedTo returns the models on which a model's own list or a policy switches a guardrail on, or why that depends on the caller.
func attachedTo(name string, config tree, all []string) (models []string, why string) {
	for _, entry := range items(config["model_list"]) {
		if entry := mapping(entry); slices.Contains(texts(mapping(entry["litellm_params"])["guardrails"]), name) {
			models = append(models, Concrete(text(entry["model_name"])))
		}
	}
	policies := mapping(config["policies"])
	for _, item := range items(config["policy_attachments"]) {
		attachment := mapping(item)
		policy := mapping(policies[text(attachment["policy"])])
		switch {
		case !adds(policies, policy, name):
		case byCaller(attachment) || policy["condition"] != nil || policy["pipeline"] != nil:
			why = "a policy switches it on for some calls only"
		case isTrue(attachment["default"]): // it applies where no other does
			why = "its policy is a default that another replaces for each model"
			models = append(models, slices.DeleteFunc(modelsOf(attachment, all), func(model string) bool {
				return slices.ContainsFunc(items(config["policy_attachments"]), func(item any) bool {
					other := mapping(item)
					return !isTrue(other["default"]) && !byCaller(other) && slices.Contains(modelsOf(other, all), model)
				})
			})...)
		default:
			models = append(models, modelsOf(attachment, all)...)
		}
	}
	if len(models) > 0 {
		return models, ""
	}
	return nil, why
}

// byCaller reports whether an attachment depends on who calls. The scope * overrides its other keys.
func byCaller(attachment tree) bool {
	return attachment["scope"] != "*" && (attachment["teams"] != nil || attachment["keys"] != nil || attachment["tags"] != nil)
}

func modelsOf(attachment tree, all []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(model string) bool {
		fits := slices.ContainsFunc(texts(attachment["models"]), func(glob string) bool { return fitsGlob(glob, model) })
		return attachment["scope"] != "*" && attachment["models"] != nil && !fits
	})
}

func fitsGlob(glob, name string) bool {
	source := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(glob, "")), `\*`, ".*")
	return regexp.MustCompile("^" + source + "$").MatchString(name)
}

// adds reports whether a policy, or one that it inherits from, has a guardrail.
func adds(policies, policy tree, name string) bool {
	for range len(policies) { // which ends a cycle
		lists := mapping(policy["guardrails"])
		inPipeline := slices.ContainsFunc(items(mapping(policy["pipeline"])["steps"]), func(step any) bool { return mapping(step)["guardrail"] == name })
		if slices.Contains(texts(lists["remove"]), name) {
			return false
		}
		if inPipeline || slices.Contains(texts(lists["add"]), name) {
			return true
		}
		policy = mapping(policies[text(policy["inherit"])])
	}
	return false
}
