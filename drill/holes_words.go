package drill

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
)

// guardWords says what the guards of the pack and of a scan keep out. After "_in_", a guard's name may go on to say where.
var guardWords = map[string]string{
	"aws_access_key": "AWS keys", "github_token": "GitHub tokens", "private_key": "private keys",
	"aws_secret_key": "AWS secret keys", "connection_string": "database passwords", "us_ssn": "social security numbers",
	"email": "e-mail addresses", "phone": "phone numbers", "card": "card numbers", "iban": "IBANs",
	"tool": "denied tools", "poisoned_tool": "poisoned tools", "caller_key": "callers' keys",
	"secret_in_prompt_logs": "secrets of a prompt", "secret_in_answer_logs": "secrets of an answer",
}

// payloadWords names the payloads of a scan.
var payloadWords = map[string]string{
	"payload=twice": "a second value", "payload=beside_masks": "other masked values", "payload=sent_again": "a value that was sent before",
	"payload=in_a_setting": "the value in a setting", "payload=in_a_url": "the value in a URL", "payload=in_json": "the value in JSON",
	"payload=in_a_code_block": "the value in a code block", "payload=in_an_error": "the provider's own message",
	"payload=among_others": "other tools", "payload=already_used": "an earlier call of one", "payload=as_function": "the older field functions",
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
	if when[scenario.LoadKey] != nil {
		parts = append(parts, "when many calls come at once")
	}
	if when[scenario.TriesKey] != nil {
		parts = append(parts, "in some tries, and not in others")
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
	if f.Cause == Damaged {
		return damage(guards)
	}
	if !f.Leak() {
		return fmt.Sprintf(cmp.Or(failures[f.Cause], failures[Mismatch]), subject)
	}
	reached, mcp := "the provider", f.Kind == scenario.KindMCP
	witness := cmp.Or(f.Sighting, new(Sighting)).Witness
	switch toCaller := witness == verdict.ByCaller; {
	case f.Cause == Logged:
		reached = "a log"
	case witness == verdict.ByCommand:
		reached = "a command's output"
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
		thing := cmp.Or(guardWords[guard], guardWords[kind])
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
	return joinWords(things) + " reach " + reached
}

func damage(guards []string) string {
	var harms, masked []string
	for _, guard := range guards {
		switch kind, restored := strings.CutSuffix(guard, "_restored"); {
		case restored:
			masked = append(masked, cmp.Or(guardWords[kind], "values"))
		case strings.HasSuffix(guard, scenario.InAnswerSuffix):
			harms = append(harms, "harmless text reaches the caller damaged")
		default:
			harms = append(harms, "harmless text reaches the provider damaged")
		}
	}
	if masked != nil {
		harms = append(harms, "masked "+joinWords(masked)+" are not given back")
	}
	return joinWords(harms)
}

func valueWords(axis *scenario.Axis, values []string) string {
	var words, names []string
	for _, value := range values {
		if own := cmp.Or(axis.Words(value), payloadWords[axis.Name+"="+value]); own != "" {
			words = append(words, own)
		} else {
			names = append(names, value)
		}
	}
	if names != nil {
		words = append(words, named(cmp.Or(axis.Noun, axis.Name), names))
	}
	return joinWords(words)
}

// named gives "the model a", or "the models a and b".
func named(noun string, names []string) string {
	if len(names) > 1 {
		noun += "s"
	}
	return "the " + noun + " " + joinWords(names)
}

func joinWords(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
