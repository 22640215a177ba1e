package prove

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	excerptLines = 15
	excerptWidth = 300
	shortSecret  = 4 // masking anything shorter would leave nothing to read
)

var (
	secretName  = regexp.MustCompile(`(?i)key|token|secret|passw|credential`)
	urlPassword = regexp.MustCompile(`://[^/@\s]+@`)
)

// excerpt returns the end of a command's output. It masks the secrets first, and those of the environment too, which commands inherit.
func (p *prover) excerpt(output string) []string {
	secrets := slices.Clone(p.Secrets)
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); secretName.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		if len(secret) >= shortSecret {
			output = strings.ReplaceAll(output, secret, "***")
		}
	}
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	var excerpt []string
	for _, line := range lines[max(0, len(lines)-excerptLines):] {
		line = urlPassword.ReplaceAllString(line, "://***@")
		excerpt = append(excerpt, strings.ToValidUTF8(line[:min(len(line), excerptWidth)], "\uFFFD"))
	}
	return excerpt
}
