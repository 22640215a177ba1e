package prove

import (
	"os"
	"strings"

	"mockryx/internal/redact"
)

const (
	excerptLines = 15
	excerptWidth = 300
)

// excerpt returns the end of a command's output, without our secrets or those of the environment, which it inherits.
func (p *prover) excerpt(output string) []string {
	redactor := redact.Redactor{}.With(p.Secrets...).With(redact.InVariables(os.Environ()...)...)
	lines := strings.FieldsFunc(redactor.Text(output), func(r rune) bool { return r == '\n' || r == '\r' })
	var excerpt []string
	for _, line := range lines[max(0, len(lines)-excerptLines):] {
		excerpt = append(excerpt, redactor.Excerpt(line, excerptWidth))
	}
	return excerpt
}
