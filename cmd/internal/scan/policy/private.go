package policy

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"mockryx/internal/redact"
)

const placeholderKey = "placeholder"

// shortestSecret keeps the search from taking a key such as "none" for a word of the copy. Such a key is still replaced.
const shortestSecret = 8

// A role is what a value is to the gateway, as the keys above it tell.
type role int

const (
	setting  role = iota
	ruleText      // what a guard looks for, which is never called
	address
	secret
	passedOn // sent to a service as it is, so it may be a secret
)

var (
	// secretKey has the endings beyond those of [redact.Sensitive], since a copy must err towards replacing.
	secretKey   = regexp.MustCompile(`(?i)(key|_keys|key_id|secrets|pass(wd|phrase)|auth|credentials?)$`)
	addressKey  = regexp.MustCompile(`(?i)^\w*(urls?|uri|api_?base|endpoint|hosts?|servers?|addr)$`)
	passedOnKey = regexp.MustCompile(`(?i)headers?$|provider_specific`)
	ruleTextKey = regexp.MustCompile(`^(keyword|pattern|rule|words|suffix|tool_name)$`)
	// Under these keys the next one is a name, such as URL, which tells nothing.
	namesRules = regexp.MustCompile(`^(allowed_param_patterns|pii_entities_config|presidio_score_thresholds)$`)

	hostAndPort = regexp.MustCompile(`(?i)^(([\w-]+\.)+[a-z]+|(\d+\.){3}\d+):\d+$`)
	anyURL      = regexp.MustCompile(`(?i)\b[a-z][a-z0-9+]*://(?:(\S*)@)?([^\s/?#]+)\S*`)
)

// urlsIn returns the matches of anyURL that are not files.
func urlsIn(text string) [][]string {
	return slices.DeleteFunc(anyURL.FindAllStringSubmatch(text, -1), func(url []string) bool { return isFile(url[0]) })
}

func isFile(url string) bool { return strings.HasPrefix(url, "file://") }

// A place is where a value stands in a config.
type place struct {
	path, key string
	role      role
}

func (p place) under(key string, value any) place {
	next := place{path: strings.TrimPrefix(p.path+"."+key, "."), key: key}
	switch {
	case namesRules.MatchString(p.key):
		next.role = ruleText
	case p.key == "policies" && mapping(value)["guardrails"] != nil: // a policy may be called credentials
	case redact.Sensitive(key) || secretKey.MatchString(key):
		next.role = secret
	case addressKey.MatchString(key):
		next.role = address
	case p.role == secret || p.role == passedOn || passedOnKey.MatchString(key):
		next.role = passedOn
	case ruleTextKey.MatchString(key):
		next.role = ruleText
	}
	return next
}

// rewrite returns node with each value that holds no other, at any depth, changed by f.
func rewrite(node any, at place, f func(at place, value any) any) any {
	if given := mapping(node); len(given) > 0 {
		changed := tree{}
		for _, key := range slices.Sorted(maps.Keys(given)) {
			changed[key] = rewrite(given[key], at.under(key, given[key]), f)
		}
		return changed
	}
	if given, _ := node.([]any); len(given) > 0 {
		changed := make([]any, len(given))
		for i, item := range given {
			changed[i] = rewrite(item, place{fmt.Sprintf("%s[%d]", at.path, i), at.key, at.role}, f)
		}
		return changed
	}
	return f(at.holding(text(node)), node)
}

// holding lets a value's shape tell what its key does not. A guardrail names its settings as it likes; elsewhere a model might look like a key.
func (p place) holding(value string) place {
	switch {
	case p.role != setting || !strings.HasPrefix(p.path, "guardrails") || !strings.Contains(p.path, ".litellm_params."):
	case hostAndPort.MatchString(value):
		p.role = address
	case len(urlsIn(value)) == 0 && (redact.Redactor{}).Keys(value) != value:
		p.role = secret
	}
	return p
}

// eachText calls f for each value that holds no other, at any depth. A kept address counts as empty.
func eachText(node any, f func(at place, text string)) {
	rewrite(node, place{}, func(at place, value any) any {
		if _, isKept := value.(keptAddress); isKept {
			value = nil
		}
		f(at, text(value))
		return nil
	})
}

// replacePrivate puts our provider for each address, a placeholder for each key, and nothing for each variable.
func (c *Copy) replacePrivate(file tree, provider string) tree {
	ourURL := func(url string) string {
		if isOurs(url, provider) || isFile(url) {
			return url
		}
		return provider
	}
	return mapping(rewrite(file, place{}, func(at place, value any) any {
		given, isText := value.(string)
		_, isSwitch := value.(bool)
		_, isKept := value.(keptAddress)
		switch {
		case text(value) == "" || isSwitch || isKept || at.role == ruleText:
			return value
		case at.role == secret || at.role == passedOn:
			return placeholderKey
		case at.role == address && !isOurs(given, provider):
			return provider
		case isVariable(value): // the command that starts the gateway may set it
			c.drop("the variable at " + anyURL.ReplaceAllString(at.path, "..."))
			return nil
		case isText:
			return anyURL.ReplaceAllStringFunc(given, ourURL)
		}
		return value
	}))
}

func isOurs(url, provider string) bool { return strings.HasPrefix(url+"/", provider+"/") }

// private has the hosts of a config's URLs, and its keys and bare addresses, each with the path where it stands.
type private struct {
	provider     string
	hosts, texts map[string]string
}

func privateIn(config tree, provider string) private {
	p := private{provider, map[string]string{}, map[string]string{}}
	note := func(text, path string) {
		if len(text) >= shortestSecret && text != placeholderKey {
			p.texts[text] = path
		}
	}
	eachText(config, func(at place, value string) {
		if at.role == ruleText {
			return
		}
		if name, isVariable := strings.CutPrefix(value, fromEnvironment); isVariable {
			value = cmp.Or(os.Getenv(name), text(mapping(config["environment_variables"])[name]))
		}
		urls := urlsIn(value)
		for _, url := range urls {
			_, password, _ := strings.Cut(url[1], ":")
			note(password, at.path)
			p.hosts[strings.ToLower(url[2])] = at.path
		}
		if at.role == secret || at.role == address && len(urls) == 0 {
			note(strings.TrimPrefix(value, "Bearer "), at.path)
		}
	})
	return p
}

// find returns the path in the config of an address or a key that text holds, or "".
func (p private) find(text string) string {
	for _, url := range urlsIn(text) {
		if path := p.hosts[strings.ToLower(url[2])]; path != "" && !isOurs(url[0], p.provider) {
			return path
		}
	}
	text = strings.ReplaceAll(text, p.provider, "")
	for value, path := range p.texts {
		if strings.Contains(text, value) {
			return path
		}
	}
	return ""
}

// check searches a finished copy for each address and key of the config.
func (p private) check(file tree) (err error) {
	shown := func(path string) string {
		if p.find(path) != "" {
			path, _, _ = strings.Cut(path, ".")
		}
		return anyURL.ReplaceAllString(path, "...")
	}
	eachText(file, func(at place, value string) {
		if from := cmp.Or(p.find(value), p.find(at.key), p.find(at.path)); from != "" && err == nil {
			err = fmt.Errorf("the address or key at %s also stands at %s, where a copy cannot replace it; "+
				"take it out there, or scan a file without it", shown(from), shown(at.path))
		}
	})
	return err
}
