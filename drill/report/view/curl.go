package view

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/internal/prose"
)

var (
	httpToken     = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	variableName  = regexp.MustCompile(`^([A-Z_][A-Z0-9_]*)?$`)
	notInName     = regexp.MustCompile(`[^A-Z0-9]`)
	webAddress    = regexp.MustCompile(`^(https?://[^/?#\s\x00]+)([^\r\n\x00]*)$`)
	plainTarget   = regexp.MustCompile(`^/[!"$-~]*$`) // what curl sends as it is
	plainArgument = regexp.MustCompile(`^[\w./:-]+$`)
	plainWord     = regexp.MustCompile(`^[A-Z]+$`)
)

// curl returns a POSIX shell command that sends a step's call again, or "" if there is none.
// Secrets come from variables, and the shell refuses to go on without them.
func curl(step drill.StepResult) string {
	c := step.Sent
	if c == nil || !sendable(c) {
		return ""
	}
	method := "-X " + shellWord(c.Method)
	if c.Method == http.MethodHead {
		method = "--head" // or curl waits for a body
	}
	parts := []string{"curl -q -sS -i --noproxy '*' " + method + " " + curlAddress(c.URL)}
	parts = append(parts, curlHeaders(c)...)
	switch {
	case c.Gzip:
		parts[0] = printf(c.Body) + " | gzip | " + parts[0]
		parts = append(parts, "--data-binary @-")
	case prose.Printable(c.Body) != c.Body:
		// An argument could not hold a NUL or end in a newline.
		parts[0] = printf(c.Body) + " | " + parts[0]
		parts = append(parts, "--data-binary @-")
	case hasBody(c):
		parts = append(parts, "--data-raw "+shellWord(c.Body))
	}
	return strings.Join(append(curlCaveats(step), strings.Join(parts, " \\\n  ")), "\n")
}

// sendable holds for every call that a run made. A saved report may say anything,
// and curl would read a file for a header named @file or an address at file://.
func sendable(c *drill.Call) bool {
	return httpToken.MatchString(c.Method) && webAddress.MatchString(c.URL) && !slices.ContainsFunc(c.Headers, func(h drill.CallHeader) bool {
		return !httpToken.MatchString(h.Name) || !variableName.MatchString(h.Variable) || strings.ContainsAny(h.Value, "\r\n\x00")
	})
}

func hasBody(c *drill.Call) bool {
	return c.Body != "" || slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, c.Method)
}

func curlCaveats(step drill.StepResult) (comments []string) {
	if step.Calls > 1 {
		comments = append(comments, fmt.Sprintf("# This is one of the %d calls that the step made.", step.Calls))
	}
	path, _, _ := strings.Cut(step.Sent.URL, "?")
	if strings.Contains(fmt.Sprint(path, step.Sent.Headers, step.Sent.Body), prose.Mask) {
		comments = append(comments, "# Where "+prose.Mask+" stands for a secret, put the secret back.")
	}
	return comments
}

func curlAddress(address string) string {
	match := webAddress.FindStringSubmatch(address)
	origin, target := match[1], cmp.Or(match[2], "/")
	if plainTarget.MatchString(target) {
		return "--globoff --path-as-is " + withQuerySecrets(address)
	}
	return "--globoff " + shellWord(origin) + " --request-target " + withQuerySecrets(target)
}

// withQuerySecrets quotes an address, with a variable for each masked value of its query.
func withQuerySecrets(address string) string {
	var word string
	path, query, hasQuery := strings.Cut(address, "?")
	if !hasQuery {
		return shellWord(address)
	}
	pending, separator, names := path, "?", prose.Numberer{}
	for pair := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(pair, "=")
		pieces := strings.Split(pair, prose.Mask)
		pending, separator = pending+separator+pieces[0], "&"
		for _, piece := range pieces[1:] {
			word += shellWord(pending) + variable(names.Unique("QUERY_"+notInName.ReplaceAllString(strings.ToUpper(name), "_"), "%s_%d"))
			pending = piece
		}
	}
	if pending != "" {
		word += shellWord(pending)
	}
	return word
}

func curlHeaders(c *drill.Call) (options []string) {
	given := map[string]int{}
	for _, h := range c.Headers {
		name := http.CanonicalHeaderKey(h.Name)
		given[name]++
		switch {
		case h.Variable != "" && given[name] > 1:
			options = append(options, "-H "+shellWord(h.Name+": "+h.Value)+variable(fmt.Sprint(h.Variable, "_", given[name])))
		case h.Variable != "":
			options = append(options, "-H "+shellWord(h.Name+": "+h.Value)+variable(h.Variable))
		case strings.Trim(h.Value, " \t") == "":
			options = append(options, "-H "+shellWord(h.Name+";")) // with a colon, curl would leave it out
		default:
			options = append(options, "-H "+shellWord(h.Name+": "+h.Value))
		}
	}
	// What curl would add of its own accord.
	var defaults []string
	if given["User-Agent"] == 0 {
		defaults = append(defaults, "-A mockryx")
	}
	if given["Accept"] == 0 {
		defaults = append(defaults, "-H Accept:")
	}
	if given["Content-Type"] == 0 && hasBody(c) {
		defaults = append(defaults, "-H Content-Type:")
	}
	if len(defaults) > 0 {
		options = append(options, strings.Join(defaults, " "))
	}
	return options
}

func variable(name string) string { return `"${` + name + `:?}"` }

// CommandLine joins arguments for a POSIX shell, and quotes those that need it.
func CommandLine(args ...string) string {
	words := slices.Clone(args)
	for i, arg := range args {
		if !plainArgument.MatchString(arg) {
			words[i] = shellWord(arg)
		}
	}
	return strings.Join(words, " ")
}

// shellWord quotes s with printable characters alone, so that it survives being shown and copied.
func shellWord(s string) string {
	switch {
	case plainWord.MatchString(s):
		return s
	case prose.Printable(s) != s:
		return `"$(` + printf(s) + `)"`
	default:
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
}

// printf returns a command that prints exactly s.
func printf(s string) string {
	var format strings.Builder
	for i, b := range []byte(s) {
		switch {
		case b == '\n':
			format.WriteString(`\n`)
		case b == '%' || b == '\\':
			format.Write([]byte{b, b})
		case b < ' ' || b > '~' || b == '\'' || b == '-' && i == 0:
			fmt.Fprintf(&format, `\%03o`, b)
		default:
			format.WriteByte(b)
		}
	}
	return "printf '" + format.String() + "'"
}
