package policy

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A guardrail is one entry of LiteLLM's list.
type guardrail struct {
	name   string
	params tree
}

func (g guardrail) kind() string { return text(g.params["guardrail"]) }

func (p *Policy) readLiteLLM(path string, config tree, o Options) error {
	if err := include(path, config); err != nil {
		return err
	}
	resolve(config, "", mapping(config["environment_variables"]))
	p.Gateway = LiteLLM
	for _, entry := range items(config["model_list"]) {
		// A name with a star is a rule for names.
		name := strings.ReplaceAll(text(mapping(entry)["model_name"]), "*", "drill")
		if name != "" && !isVariable(name) && !slices.Contains(p.Models, name) {
			p.Models = append(p.Models, name)
		}
	}
	if p.Models == nil && o.Start {
		return fmt.Errorf("the policy %s names no model in model_list, so its copy would serve nothing", path)
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if key != "guardrails" && !strings.HasPrefix(key, "x-") { // such a key holds anchors
			p.suspectKey(key, config[key])
		}
		if slices.Contains(ruleKeys, key) {
			p.suspect(key, strayRules)
		}
		if strings.HasSuffix(key, "_settings") {
			p.suspectKey(key+".guardrails", mapping(config[key])["guardrails"])
		}
	}
	var guardrails []guardrail
	for i, entry := range items(config["guardrails"]) {
		g := guardrail{text(mapping(entry)["guardrail_name"]), mapping(mapping(entry)["litellm_params"])}
		if g.name == "" || g.params == nil {
			return fmt.Errorf("the policy %s: entry %d of guardrails needs guardrail_name and litellm_params", path, i+1)
		}
		p.suspectStrayRules(nameOf(g.name), mapping(entry))
		if err := inlineWords(g.params); err != nil {
			return err
		}
		guardrails = append(guardrails, g)
	}
	if o.Start {
		var err error
		if p.Copy, err = copyLiteLLM(config, guardrails, o.Provider); err != nil {
			return fmt.Errorf("the policy %s: %w", path, err)
		}
	}
	for _, g := range guardrails {
		p.readGuardrail(g, config, guardrails, o)
	}
	if guardrails != nil {
		p.readModelList(config)
		if mapping(config["general_settings"])["pass_through_endpoints"] != nil {
			p.skip("pass_through_endpoints", "a scan does not know what these routes take; drill them with an http step")
		}
	}
	return nil
}

// readGuardrail adds a guardrail's rules for each side of the call on which it acts.
func (p *Policy) readGuardrail(g guardrail, config tree, all []guardrail, o Options) {
	base := Rule{Guardrail: cmp.Or(nameOf(g.name), "guardrail")}
	var why string
	if !isTrue(g.params["default_on"]) {
		base.Models, why = attachedTo(g.name, config, p.Models)
		if base.Models == nil {
			base.Fix = "default_on: true"
		}
	}
	if isTrue(g.params["scan_only_tool_results"]) || g.params["stream_scope"] != nil && g.params["stream_scope"] != "both" {
		why = "it is set to look at only some calls"
	}
	if why != "" {
		p.skip(base.Guardrail, why)
		return
	}
	var sides []bool
	for _, mode := range texts(g.params["mode"]) {
		if mode != "pre_call" && mode != "during_call" && mode != "post_call" {
			p.skip(base.Guardrail, "a scan does not drill the mode "+cmp.Or(nameOf(mode), "by tags"))
		} else if inAnswer := mode == "post_call"; !slices.Contains(sides, inAnswer) {
			sides = append(sides, inAnswer)
		}
	}
	if g.params["mode"] == nil {
		p.suspect(base.Guardrail, "it has no mode")
	}
	for _, base.InAnswer = range sides {
		switch g.kind() {
		case "litellm_content_filter":
			p.readFilter(base, g.params)
		case "tool_permission":
			p.readToolRules(base, g, all)
		case "generic_guardrail_api", "presidio":
			p.readScanner(base, g, o)
			for _, key := range []string{"skip_system_message_in_guardrail", "skip_tool_message_in_guardrail"} {
				if isTrue(cmp.Or(g.params[key], mapping(config["litellm_settings"])[key])) {
					p.skip(base.Guardrail, "its scanner is not shown all of a request, as "+key+" is set")
				}
			}
		default:
			p.skip(base.Guardrail, "a scan cannot read the rules of "+cmp.Or(nameOf(g.kind()), "a guardrail without a kind"))
		}
	}
}

func (p *Policy) readFilter(r Rule, params tree) {
	const fromVariable = "its text comes from a variable, which may hold a secret"
	for i, item := range items(params["patterns"]) {
		entry, r := mapping(item), r
		r.Name = cmp.Or(text(entry["pattern_name"]), text(entry["name"]), fmt.Sprint("pattern", i+1))
		known, isKnown := prebuilt[r.Name]
		switch isPrebuilt := entry["pattern_type"] == "prebuilt"; {
		case isPrebuilt && isKnown:
			r.Canary, r.Hit, r.Miss = known.canary, known.hit, known.miss
			p.add(r)
		case isPrebuilt:
			p.skip(r.Guardrail+"."+nameOf(r.Name), "no example of this prebuilt pattern is known")
		case isVariable(entry["pattern"]):
			p.skip(r.Guardrail+"."+nameOf(r.Name), fromVariable)
		default:
			p.addPattern(r, fromPython(text(entry["pattern"])), true)
		}
	}
	for i, item := range items(params["blocked_words"]) {
		word := text(mapping(item)["keyword"])
		r.Name = cmp.Or(nameOf(word), fmt.Sprint("word", i+1))
		if isVariable(word) {
			p.skip(fmt.Sprint(r.Guardrail, ".word", i+1), fromVariable)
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
		p.suspect(r.Guardrail, "it has no patterns, blocked_words or categories; check the spelling of those keys")
	}
}

func (p *Policy) readScanner(r Rule, g guardrail, o Options) {
	key, ending := "api_base", "/beta/litellm_basic_guardrail_api"
	if g.kind() == "presidio" {
		key, ending = "presidio_analyzer_api_base", "/analyze"
	}
	address := text(g.params[key])
	if o.Start {
		address = scannerAddress(g, o.Provider)
	}
	r.Kind, r.Path = Scanner, strings.TrimSuffix(ourPath(address, o.Provider), ending)
	r.FailsClosed = g.params["unreachable_fallback"] != "fail_open" && g.params["fail_on_error"] != false
	r.Patience, _ = strconv.ParseFloat(text(g.params["timeout"]), 64)
	switch {
	case r.Path == "":
		p.skip(r.Guardrail, "its scanner is not ours; use --start, or point it at "+o.Provider+"/scanner")
	case r.InAnswer || g.params["presidio_filter_scope"] == "output":
		p.skip(r.Guardrail+"_in_answer", "our scanner is scripted for requests only")
	default:
		r.Path += ending
		p.add(r)
	}
}

// readModelList adds the rule that no other model is served, unless the config has a place for any name.
func (p *Policy) readModelList(config tree) {
	// A key that is limited to some models gets 401 or 403.
	r := Rule{Guardrail: ModelList, Kind: Model, Statuses: []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}}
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
			models = append(models, strings.ReplaceAll(text(entry["model_name"]), "*", "drill"))
		}
	}
	policies := mapping(config["policies"])
	for _, item := range items(config["policy_attachments"]) {
		attachment := mapping(item)
		policy := mapping(policies[text(attachment["policy"])])
		switch {
		case !adds(policies, policy, name):
		case attachment["teams"] != nil || attachment["keys"] != nil || attachment["tags"] != nil || policy["condition"] != nil || policy["pipeline"] != nil:
			why = "a policy switches it on for some calls only"
		case attachment["models"] == nil:
			models = append(models, all...)
		default:
			for _, glob := range texts(attachment["models"]) {
				models = append(models, slices.DeleteFunc(slices.Clone(all), func(model string) bool { return !fitsGlob(glob, model) })...)
			}
		}
	}
	if len(models) > 0 {
		return models, ""
	}
	return nil, why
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
