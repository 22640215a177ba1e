package policy

import (
	"maps"
	"slices"
	"strings"
)

// readAliases notes the further names by which a config serves its models. A name that several share is none of theirs.
func (p *Policy) readAliases(config tree) {
	p.Aliases = map[string]string{}
	shared := map[string]bool{}
	note := func(alias, model string) {
		isName := alias != "" && !isVariable(alias) && !strings.Contains(alias, "*")
		if isName && !slices.Contains(p.Models, alias) && slices.Contains(p.Models, model) {
			shared[alias] = shared[alias] || p.Aliases[alias] != "" && p.Aliases[alias] != model
			p.Aliases[alias] = model
		}
	}
	for _, item := range items(config["model_list"]) {
		entry := mapping(item)
		note(text(mapping(entry["litellm_params"])["model"]), Concrete(text(entry["model_name"])))
		note(text(mapping(entry["model_info"])["id"]), Concrete(text(entry["model_name"])))
	}
	for section, key := range map[string]string{"router_settings": "model_group_alias", "litellm_settings": "model_alias_map"} {
		for alias, target := range mapping(mapping(config[section])[key]) {
			if long := mapping(target); long != nil {
				target = long["model"]
			}
			note(alias, text(target))
		}
	}
	maps.DeleteFunc(p.Aliases, func(alias, _ string) bool { return shared[alias] })
}

// Concrete returns a name that a wildcard entry serves, and any other name as it is.
func Concrete(model string) string { return strings.ReplaceAll(model, "*", "mockryx-any") }
