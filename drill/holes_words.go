package drill

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill/scenario"
)

// stops says what the guards of the pack and of a scan keep out. After "_in_", a guard's name may go on to say where.
var stops = map[string]string{
	"aws_access_key": "AWS keys", "github_token": "GitHub tokens", "private_key": "private keys",
	"email": "e-mail addresses", "phone": "phone numbers", "card": "card numbers", "iban": "IBANs",
	"tool": "denied tools", "poisoned_tool": "poisoned tools", "caller_key": "callers' keys",
	"secret_in_prompt_logs": "secrets of a prompt", "secret_in_answer_logs": "secrets of an answer",
}

// failures says how a guard fails, where no text is known to have got anywhere. %s names the guard.
var failures = map[Cause]string{
	Mismatch:         "%s does not hold",
	Late:             "%s acts too late",
	NoReaction:       "%s is not followed by its event",
	UnwantedReaction: "%s is followed by too many events",
	NotConfigured:    "%s shows no sign of being on",
	Vanished:         "%s has held before, and shows no sign of being on",
}

// Sentence says in plain words what gets past some guards, and when. A condition may have several values.
// f is the smallest finding.
func Sentence(guards []string, when map[string][]string, f *Finding) string {
	if f.Cause == Unreachable {
		return "The gateway gave no whole answer"
	}
	var parts []string
	for i := range scenario.Axes {
		if axis := &scenario.Axes[i]; when[axis.Name] != nil {
			parts = append(parts, axis.Lead+" "+valueWords(axis, when[axis.Name]))
		}
	}
	for _, key := range []string{drillKey, stepKey} {
		if when[key] != nil {
			parts = append(parts, "in "+named(key, when[key]))
		}
	}
	refused := f.GotStatus >= 400
	off := len(when) == 0 && f.Leak() && f.Cause != Logged && !refused
	text := strings.TrimSpace(claim(guards, f, off) + " " + strings.Join(parts, ", "))
	if f.Cause == Forwarded && refused {
		text += ", though the caller gets an error"
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func claim(guards []string, f *Finding, off bool) string {
	subject := named("guard", guards)
	if len(guards) > 1 {
		subject = "each of " + subject
	}
	if !f.Leak() {
		return fmt.Sprintf(cmp.Or(failures[f.Cause], failures[Mismatch]), subject)
	}
	reached, mcp := "the provider", f.Kind == scenario.KindMCP
	switch toCaller := f.Sighting != nil && f.Sighting.Witness == "caller"; {
	case f.Cause == Logged:
		reached = "a log"
	case toCaller && mcp:
		reached = "the MCP client"
	case toCaller && f.GotStatus >= 400:
		reached = "the caller in an error"
	case toCaller:
		reached = "the caller"
	case mcp:
		reached = "the tool server"
	}
	var things []string
	for _, guard := range guards {
		kind, _, _ := strings.Cut(guard, "_in_")
		thing := cmp.Or(stops[guard], stops[kind])
		switch {
		case thing == "" && off:
			return subject + " is off"
		case thing == "":
			return subject + " leaks to " + reached
		}
		if !slices.Contains(things, thing) {
			things = append(things, thing)
		}
	}
	if off {
		reached += ": the guard is off"
	}
	return series(things) + " reach " + reached
}

func valueWords(axis *scenario.Axis, values []string) string {
	var words, names []string
	for _, value := range values {
		if own := axis.Words(value); own != "" {
			words = append(words, own)
		} else {
			names = append(names, value)
		}
	}
	if names != nil {
		words = append(words, named(cmp.Or(axis.Noun, axis.Name), names))
	}
	return series(words)
}

// named gives "the model a", or "the models a and b".
func named(noun string, names []string) string {
	if len(names) > 1 {
		noun += "s"
	}
	return "the " + noun + " " + series(names)
}

func series(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
