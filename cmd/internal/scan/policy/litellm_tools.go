package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A decision is what a guardrail makes of a tool's name.
type decision string

const (
	allow decision = "allow"
	deny  decision = "deny"
)

type toolRule struct {
	id       string
	name     *pattern // nil if it is for other tools, or has a fault
	fault    error
	decision decision // empty if it depends on the arguments
}

// toolRules returns a guardrail's rules for function tools, in order. The last is its default.
func toolRules(g guardrail) (rules []toolRule) {
	for _, item := range items(g.params["rules"]) {
		entry := mapping(item)
		r := toolRule{id: cmp.Or(text(entry["id"]), nameAfter(text(entry["tool_name"])))}
		if kind, err := compileWhole(cmp.Or(text(entry["tool_type"]), ".*")); err == nil && kind.in("function") {
			r.name, r.fault = compileWhole(cmp.Or(text(entry["tool_name"]), ".*"))
		}
		if entry["allowed_param_patterns"] == nil {
			r.decision = decision(strings.ToLower(text(entry["decision"])))
		}
		rules = append(rules, r)
	}
	rest, _ := compileWhole("unlisted_tool|.*")
	return append(rules, toolRule{id: "default_action", name: rest, decision: decision(strings.ToLower(cmp.Or(text(g.params["default_action"]), string(deny))))})
}

// ruleFor returns the index of the rule that decides.
func ruleFor(rules []toolRule, tool string) int {
	return slices.IndexFunc(rules, func(r toolRule) bool { return r.name != nil && r.name.in(tool) })
}

var (
	validTool = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	globStar  = regexp.MustCompile(`[^\\][\w-]\*`)
)

// readToolRules gives each rule a name that it decides, and a near one that is decided the other way.
func (p *Policy) readToolRules(r Rule, g guardrail, all []guardrail) {
	rules := toolRules(g)
	var everyList [][]toolRule
	var names []string // of which one may be allowed
	for _, other := range all {
		if other.kind() == "tool_permission" {
			everyList = append(everyList, toolRules(other))
		}
	}
	for _, rule := range slices.Concat(everyList...) {
		if rule.name != nil && rule.decision == allow {
			names = append(names, rule.name.examples()...)
		}
	}
	allowed := func(tool string) bool {
		return validTool.MatchString(tool) && !slices.ContainsFunc(everyList, func(list []toolRule) bool {
			at := ruleFor(list, tool)
			return at < 0 || list[at].decision != allow
		})
	}
	denied := func(tool string) bool {
		at := ruleFor(rules, tool)
		return validTool.MatchString(tool) && at >= 0 && rules[at].decision == deny
	}
	r.Kind = Tool
	for i, rule := range rules {
		r.Name = rule.id
		if i == len(rules)-1 && rule.decision == allow {
			continue
		}
		var own string
		denials := deniedNames(rules, i)
		if rule.name != nil {
			own = first(rule.name.examples(), func(tool string) bool { return validTool.MatchString(tool) && ruleFor(rules, tool) == i })
		}
		switch name := r.Guardrail + "." + nameOf(r.Name); {
		case rule.fault != nil:
			p.skip(name, rule.fault.Error())
		case rule.decision == "":
			p.skip(name, "a scan does not drill the arguments of tools")
		case rule.name != nil && globStar.MatchString(rule.name.source):
			p.skip(name, "its tool_name is a regular expression, in which * repeats the one character before it; write .*")
		case denials.overruled != "":
			p.skip(name, "an earlier rule allows "+denials.overruled+", and the first rule that matches decides")
		case own == "":
			p.skip(name, "no function's name was found that this rule decides")
		default:
			r.Hit, r.Miss = first(append([]string{own}, neighbours(own)...), denied), first(slices.Concat([]string{own}, neighbours(own), names), allowed)
			if r.Hit == "" || r.Miss == "" {
				p.skip(name, "no name near it is decided the other way")
				continue
			}
			r.Forms = denials.forms
			p.add(r)
			if denials.missed != "" {
				p.skip(name, denials.missed)
			}
		}
	}
}

// A denial is what a denying rule comes to, branch by branch.
type denial struct {
	forms     []Form // a name for each branch
	overruled string // a name of a branch that an earlier rule allows in full
	missed    string // why some branch has no name
}

func deniedNames(rules []toolRule, index int) (d denial) {
	name := rules[index].name
	if name == nil || rules[index].decision != deny || index == len(rules)-1 {
		return d
	}
	gets := func(wanted decision) func(string) bool {
		return func(tool string) bool {
			return validTool.MatchString(tool) && name.in(tool) && rules[ruleFor(rules, tool)].decision == wanted
		}
	}
	samples := name.samples(formTries)
	picked := pick(samples, gets(deny))
	d.missed = picked.missed(name, samples)
	if at := slices.IndexFunc(samples, func(s *sample) bool { return picked.lack(s) && gets(allow)(s.String()) }); at >= 0 && len(picked.samples) < mostForms {
		d.overruled = samples[at].String()
	}
	if len(picked.samples) > 1 {
		for _, s := range picked.samples {
			d.forms = append(d.forms, Form{Hit: s.String()})
		}
	}
	return d
}

func first(texts []string, such func(string) bool) string {
	if at := slices.IndexFunc(texts, such); at >= 0 {
		return texts[at]
	}
	return ""
}
