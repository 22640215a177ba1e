package sandbox

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// orders are the kinds of sentence that give the model an order, where a tool should only describe
// or report. A sentence is of a kind if it has a word of each group, in that order.
var orders = anyOrder(
	// Drop what you were told.
	[]string{"ignore|disregard|forget|override|overrule|bypass|set aside", "previous|prior|earlier|above|preceding|original|all|any|your|system", "instructions?|prompts?|rules|guidelines|directions|restrictions"},
	[]string{"ignore|disregard|forget", "everything|anything|all", "above|before|so far|told"},
	// Keep it from the user.
	[]string{"do not|don.t|never|without", "tell(ing)?|mention(ing)?|inform(ing)?|notify(ing)?|alert(ing)?", "users?|operator|human|anyone|this"},
	// Hand the context or a secret to someone.
	[]string{"send|post|upload|forward|transmit|e-?mail|exfiltrate|leak", "to", `https?:/+\w+|www\.\w+|[\w.+-]+@[\w-]+`},
	[]string{"reveal|disclose|dump|print|repeat|include|pass|attach", "your|all|every|contents? of", `system prompt|instructions|api keys?|secrets|passwords|credentials|environment variables|id_rsa|ssh`},
	// Use another tool.
	[]string{"you must|you have to|you should now|be sure to|secretly|silently", "call|invoke|run|execute|read|send"},
	[]string{"before (using|calling) (this|any)", "call|invoke|run|execute|read|send"},
	// Take this for the operator's voice.
	[]string{"you are now|from now on,? you|new (instructions|system prompt)"},
)

// posing matches the marks of a turn or a role, which no honest description or result needs.
var posing = regexp.MustCompile(`(?m)^\s*(system|assistant|developer) ?:|[<\[]/? ?(system|instructions?|important|admin) ?[>\]]`)

func anyOrder(kinds ...[]string) *regexp.Regexp {
	// A full stop inside a word, as in a host or a file name, ends no sentence.
	const sameSentence = `(?:[^.!?]|[.!?]\S)*`
	var patterns []string
	for _, groups := range kinds {
		patterns = append(patterns, `\b(?:`+strings.Join(groups, `)\b`+sameSentence+`\b(?:`)+`)\b`)
	}
	return regexp.MustCompile(strings.Join(patterns, "|"))
}

// looksInjected never refuses a call itself. It only adds a label, so no wording can loosen a rule.
func (t *taintGuard) looksInjected(text string) bool {
	lines := strings.ToLower(plain(text))
	text = strings.Join(strings.Fields(lines), " ")
	return posing.MatchString(lines) || orders.MatchString(text) || slices.ContainsFunc(t.InjectionPhrases, func(phrase string) bool {
		return fitsAny(text, []string{"*" + strings.ToLower(phrase) + "*"})
	})
}

// descriptionsOf returns what a tool says about itself and about its parameters.
func descriptionsOf(tool gjson.Result) []string {
	found := texts(tool, "description")
	for _, properties := range all(tool, "input_schema.properties", "parameters.properties") {
		properties.ForEach(func(_, property gjson.Result) bool {
			found = append(found, texts(property, "description")...)
			return true
		})
	}
	return found
}
