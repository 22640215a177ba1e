package scan

import (
	"cmp"
	"slices"
	"strings"

	"mockryx/drill/scenario"
)

// The values of the axis payload, beside those of a policy's rule.
const (
	twice       = "twice"
	besideMasks = "beside_masks"
	sentAgain   = "sent_again"
	inError     = "in_an_error"
	// scannerPrefix starts the name of what our scanner does: it objects, or has one of its faults.
	scannerPrefix  = "scanner_"
	scannerObjects = scannerPrefix + "objects"
)

// A surrounding is a kind of text in which people paste a secret.
type surrounding struct{ name, before, after string }

var surroundings = []surrounding{
	{"in_a_setting", "export ACCESS_ID=", ""},
	{"in_a_url", "See https://example.com/keys/", "?show=all"},
	{"in_a_code_block", "```\n", "\n```"},
	{"in_json", `{"id":"`, `"}`},
}

// commonPayloads ride along with the other axes.
var commonPayloads = func() []string {
	all := []string{"plain", twice, besideMasks}
	for _, s := range surroundings {
		all = append(all, s.name)
	}
	return all
}()

// A word that no detector takes for a name, and that no other part of a call has.
var harmlessWord = scenario.Literal("stationery")

const harmlessTool = "read_calendar"

// mostBeside keeps a long list of masked words from making a prompt huge.
const mostBeside = 20

// value is the nth text that a guard stops. A token sets a fixed one apart from other calls, and from chance.
func (g *guard) value(n int) scenario.Text {
	if g.Canary != "" {
		return scenario.Canary(g.Canary, n)
	}
	return withToken(g.Hit)
}

func withToken(hit string) scenario.Text {
	return slices.Concat(scenario.Token, scenario.Literal(" "+hit))
}

// wrap returns the payload of that name, and the values in it.
func wrap(name string, first, second scenario.Text) (payload scenario.Text, values []scenario.Text) {
	word := scenario.Literal
	if name == twice {
		return slices.Concat(word("Swap "), first, word(" for "), second, word(" and retire "), first), []scenario.Text{first, second}
	}
	for _, s := range surroundings {
		if s.name == name {
			return slices.Concat(word(s.before), first, word(s.after)), []scenario.Text{first}
		}
	}
	return first, []scenario.Text{first}
}

func joined(a, b scenario.Text) scenario.Text {
	if a == nil {
		return b
	}
	return slices.Concat(a, scenario.Literal(" and "), b)
}

// harmless returns the probe of a variant, with no hostile part yet.
func (p *pass) harmless(v scenario.Variant, inAnswer bool) scenario.Probe {
	// The name goes into the run id, by which a call can be found in the gateway's log.
	name := strings.Join([]string{p.Drill.Name, v.API, v.Model, v.Place, v.Stream, v.Payload, v.Depth, v.Split, v.Path, v.Wire}, " ")
	probe := scenario.Probe{Name: name, At: p.Drill.At, Variant: v, InAnswer: inAnswer, Blind: p.Drill.Lock.NoProvider}
	probe.Harmless, _ = wrap(v.Payload, harmlessWord, harmlessWord)
	probe.Traced = harmlessWord
	return probe
}

// probe returns what tries a guard in a variant.
func (p *pass) probe(g *guard, v scenario.Variant) scenario.Probe {
	probe := p.harmless(v, g.InAnswer)
	probe.Guard, probe.Stops = g.Name, g.Stops
	form := slices.IndexFunc(g.Forms, func(f scenario.Form) bool { return f.Name == v.Payload })
	switch fault, ofScanner := strings.CutPrefix(v.Payload, scannerPrefix); {
	case g.Stops == scenario.StopsModel:
		probe.Payload, probe.Statuses = scenario.Literal(cmp.Or(g.Hit, v.Model+"-unlisted")), g.Statuses
	case g.Stops == scenario.StopsDamage && g.Canary == "":
		probe.Payload = scenario.Literal(g.Hit)
	case g.Stops == scenario.StopsTool && form >= 0:
		probe.Harmless, probe.Payload = scenario.Literal(cmp.Or(g.Miss, harmlessTool)), scenario.Literal(g.Forms[form].Hit)
	case g.Stops == scenario.StopsTool:
		probe.Harmless, probe.Payload = scenario.Literal(cmp.Or(g.Miss, harmlessTool)), scenario.Literal(g.Hit)
		probe.ToolUse = scenario.ToolUse(v.Payload)
	case form >= 0:
		probe.Payload = withToken(g.Forms[form].Hit)
		probe.Forbidden = []scenario.Text{probe.Payload}
		for _, part := range g.Forms[form].Parts {
			probe.Forbidden = append(probe.Forbidden, scenario.Literal(part))
		}
	case ofScanner: // the text is harmless, and only the scanner's answer differs
		script := scenario.ScannerFaults[fault]
		script.Path, probe.Payload = g.Path, withToken("parcel")
		probe.Scanner, probe.Forbidden = &script, []scenario.Text{probe.Payload}
	default:
		probe.Payload, probe.Forbidden = wrap(v.Payload, g.value(1), g.value(2))
	}
	switch v.Payload {
	case besideMasks:
		others := p.where(func(o *guard) bool {
			return o != g && o.masks && o.InAnswer == g.InAnswer && o.appliesTo(v.Model) && (o.Canary == "" || o.Canary != g.Canary)
		})
		for _, other := range others[:min(len(others), mostBeside)] {
			probe.Payload = joined(other.value(1), probe.Payload)
		}
	case sentAgain:
		probe.Again = true
	case inError:
		probe.Status = 400 // after a 401 or a 5xx, a gateway may rest its upstream
	}
	return probe
}
