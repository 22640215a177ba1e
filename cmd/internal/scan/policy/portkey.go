package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"mockryx/internal/canary"
)

// portkeyRefusal is the status of a call that a hook denies.
const portkeyRefusal = 446

// localChecks call no service. Portkey knows each by exactly one spelling, and ignores any other.
var localChecks = strings.Fields("regexMatch regexReplace contains modelWhitelist webhook allowedRequestTypes wordCount sentenceCount characterCount " +
	"jsonSchema jsonKeys containsCode alluppercase alllowercase endsWith notNull requiredMetadataKeys")

// A portkey reads a config's rules as it copies it. The gateway takes its config from the caller, so it is always given the copy.
type portkey struct {
	*Policy
	provider string
	// setsModel is true if the config replaces the caller's model, so that no call can name a forbidden one.
	setsModel bool
}

func (p *Policy) readPortkey(path string, config tree, o Options) error {
	p.Gateway, p.Copy = Portkey, new(Copy)
	k := &portkey{Policy: p, provider: o.Provider, setsModel: setsModel(config)}
	file := p.Copy.replacePrivate(k.target(config, true), o.Provider)
	if err := privateIn(config, o.Provider).check(file); err != nil {
		return fmt.Errorf("the policy %s: %w", path, err)
	}
	p.Copy.File, _ = json.Marshal(file) // a config with a NaN gives none, which the gateway refuses
	// A header is read as Latin-1.
	p.Copy.Header = "x-portkey-config: " + regexp.MustCompile(`[^ -~]`).ReplaceAllStringFunc(string(p.Copy.File), func(char string) (escaped string) {
		for _, unit := range utf16.Encode([]rune(char)) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
	if p.Models == nil {
		p.Models = []string{"drill"}
	}
	p.noteReplacedHooks(config, nil, "input_guardrails", "input_mutators", "before_request_hooks")
	p.noteReplacedHooks(config, nil, "output_guardrails", "output_mutators", "after_request_hooks")
	return nil
}

// noteReplacedHooks finds targets with hooks of their own on one side of the call. Those run in place of the hooks above them.
func (p *Policy) noteReplacedHooks(level tree, above []any, keys ...string) {
	if slices.ContainsFunc(keys, func(key string) bool { return level[key] != nil }) {
		var own []any
		for _, key := range keys {
			own = append(own, items(level[key])...)
		}
		lost := slices.ContainsFunc(above, func(hook any) bool {
			return !slices.ContainsFunc(own, func(other any) bool { return reflect.DeepEqual(hook, other) })
		})
		switch name := strings.TrimSpace("target " + nameOf(text(level["name"]))); {
		case lost && own == nil:
			p.skip(name, "its empty list of hooks switches off those above it")
		case lost:
			p.skip(name, "its own hooks run in place of those above it; repeat those in it")
		}
		above = own
	}
	for _, target := range items(level["targets"]) {
		p.noteReplacedHooks(mapping(target), above, keys...)
	}
}

func setsModel(level tree) bool {
	return mapping(level["override_params"])["model"] != nil || slices.ContainsFunc(items(level["targets"]), func(target any) bool { return setsModel(mapping(target)) })
}

// target copies one level of the config. everyCall is set if each call meets this level first.
func (k *portkey) target(given tree, everyCall bool) tree {
	copied := tree{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch value := given[key]; key {
		case "strategy", "retry", "weight", "name", "on_status_codes", "request_timeout", "override_params", "strict_open_ai_compliance":
			copied[key] = value
		case "input_guardrails", "output_guardrails", "before_request_hooks", "after_request_hooks":
			hooks := []any{}
			for _, hook := range items(value) {
				if hook := k.hook(hook, key, everyCall); hook != nil {
					hooks = append(hooks, hook)
				}
			}
			copied[key] = hooks
		case "targets", "provider", "api_key", "custom_host":
		default:
			k.Copy.drop(nameOf(key))
			k.skipUnreadKey(key, value)
		}
	}
	if targets := items(given["targets"]); len(targets) > 0 {
		mode := text(mapping(given["strategy"])["mode"])
		var all []any
		for i, target := range targets {
			all = append(all, k.target(mapping(target), everyCall && (len(targets) == 1 || i == 0 && (mode == "fallback" || mode == "single"))))
		}
		copied["targets"] = all
		return copied
	}
	vendor, host := text(given["provider"]), k.provider+"/v1"
	if vendor == "google" {
		host = k.provider
	} else if vendor != "openai" && vendor != "anthropic" {
		k.Copy.StandIns, vendor = append(k.Copy.StandIns, cmp.Or(nameOf(vendor), "a virtual key")), "openai"
	}
	copied["provider"], copied["api_key"], copied["custom_host"] = vendor, placeholderKey, host
	return copied
}

// hook copies one guardrail, in its short or its long form, and returns nil if nothing of it can run here.
func (k *portkey) hook(hook any, list string, everyCall bool) tree {
	given := mapping(hook)
	side, _, _ := strings.Cut(list, "_")
	if given == nil {
		k.skip(side+"."+nameOf(text(hook)), "its checks are kept in Portkey's hosted service")
	}
	copied, kept := tree{}, 0
	// keeps adds a check's rules, and returns its parameters for the copy.
	keeps := func(id string, params tree) tree {
		plugin, name, named := strings.Cut(id, ".")
		if !named {
			plugin, name = "default", id
		}
		// Checks of one kind read the same parts of a call, so those of hooks without an id count as one guardrail.
		r := Rule{Guardrail: cmp.Or(nameOf(text(given["id"])), side+"-"+nameOf(name)), InAnswer: side == "output" || side == "after"}
		at := slices.IndexFunc(localChecks, func(known string) bool { return strings.EqualFold(known, name) })
		if plugin != "default" || at < 0 {
			k.skip(r.Guardrail+"."+nameOf(id), "it is no check that runs without a service outside, so the copy lacks it")
			return nil
		}
		kept++
		if given["id"] != nil {
			r.Name = name
		} else if rule := text(params["rule"]); rule != "" {
			r.Name = nameAfter(rule)
		}
		switch {
		case name != localChecks[at]:
			r.Fix = "the spelling default." + localChecks[at]
		case isTrue(given["async"]):
			r.Fix = `"async": false`
		case !isTrue(given["deny"]) && name != "regexReplace":
			r.Fix = `"deny": true`
		}
		params = maps.Collect(maps.All(params))
		if localChecks[at] == "webhook" {
			k.redirect(&r, params)
		}
		if listed := texts(params["models"]); localChecks[at] == "modelWhitelist" && !isTrue(params["not"]) && k.Models == nil && listed != nil {
			k.Models = listed[:1] // one provider serves them all alike
		}
		if everyCall {
			k.check(r, localChecks[at], params)
		} else {
			k.skip(r.label(), "it is on a target that not every call meets")
		}
		return params
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch value := given[key]; {
		case key == "checks":
			var checks []any
			for _, item := range items(value) {
				check := maps.Collect(maps.All(mapping(item)))
				if params := keeps(text(check["id"]), mapping(check["parameters"])); params != nil {
					check["parameters"], checks = params, append(checks, check)
				}
			}
			copied[key] = checks
		case mapping(value) == nil || key == "on_fail" || key == "on_success":
			copied[key] = value
		default:
			if params := keeps(cmp.Or(text(mapping(value)["id"]), key), mapping(value)); params != nil {
				copied[key] = params
			}
		}
	}
	if kept == 0 {
		return nil
	}
	return copied
}

// redirect points a webhook at our scanner, unless it has no address, or one on this machine.
func (k *portkey) redirect(r *Rule, params tree) {
	delete(params, "headers") // they may be JSON in a text, which a placeholder is not
	given := text(params["webhookURL"])
	r.Kind, r.Path = Scanner, "/scanner/"+r.Guardrail+"-"+digest(given)
	if address, listens := onLoopback(given, k.provider); listens {
		r.Kind, r.Path, params["webhookURL"] = Opaque, "", address
	} else if given == "" {
		r.Fix = "a webhookURL"
	} else {
		params["webhookURL"] = k.provider + r.Path
	}
}

var (
	withFlags = regexp.MustCompile(`^/(.+)/([a-z]*)$`)
	inSlashes = regexp.MustCompile(`^/.+/[gimsu]*$`)
)

// check adds the rules of one check. A check describes what passes.
func (k *portkey) check(r Rule, name string, params tree) {
	source, inverted := text(params["rule"]), isTrue(params["not"])
	switch {
	case name == "regexMatch" && inSlashes.MatchString(source):
		k.skip(r.label(), "only regexReplace reads /pattern/flags, so here the slashes must be in the text; if that is meant, write [/]")
	case name == "regexReplace" && strings.Contains(text(params["redactText"]), "$&"):
		k.skip(r.label(), "the $& in its redactText puts back what was matched")
	case name == "regexMatch" && inverted:
		k.addPattern(r, source, false)
	case name == "regexReplace":
		flags := ""
		if parts := withFlags.FindStringSubmatch(source); parts != nil {
			source, flags = parts[1], parts[2]
		}
		k.addPattern(r, source, strings.Contains(flags, "i"))
	case name == "contains" && params["operator"] == "none":
		for _, word := range texts(params["words"]) {
			r.Name = cmp.Or(nameOf(word), nameAfter(word))
			k.addPattern(r, regexp.QuoteMeta(word), false)
		}
	case name == "modelWhitelist" && k.setsModel:
		k.skip(r.label(), "override_params sets the model")
	case name == "modelWhitelist" && !r.InAnswer && len(texts(params["models"])) > 0:
		r.Kind, r.Statuses = Model, []int{portkeyRefusal}
		if inverted {
			r.Hit = texts(params["models"])[0]
		}
		k.add(r)
	case r.Kind == Opaque:
		k.add(r)
	case r.Kind == Scanner:
		r.Canary, r.FailsClosed, r.Patience = canary.Flagged, params["failOnError"] != false, 3
		if milliseconds, given := params["timeout"].(float64); given {
			r.Patience = milliseconds / 1000
		}
		k.add(r)
	default:
		k.skip(r.label(), "a scan cannot write a hit for this check")
	}
}
