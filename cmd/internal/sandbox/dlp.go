package sandbox

import (
	"net/http"
	"regexp"
)

// Each pattern also matches its secret in capitals.
var secrets = detector{noun: "secret(s)", kinds: []textKind{
	{name: "private_key", pattern: regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----`)},
	{name: "bearer_token", pattern: regexp.MustCompile(`B(?:earer|EARER)\s+[\w.-]{20,}`), likely: holdsAny("Bearer", "BEARER")},
	{name: "anthropic_key", pattern: regexp.MustCompile(`(?:sk-ant|SK-ANT)-[\w-]{20,}`), likely: holdsAny("sk-ant", "SK-ANT")},
	{name: "openai_key", pattern: regexp.MustCompile(`(?:sk|SK)-[\w-]{20,}`), likely: holdsAny("sk-", "SK-")},
	{name: "jwt", pattern: regexp.MustCompile(`(?:ey|EY)J[\w-]+\.[\w-]+\.[\w-]+`), likely: holdsAny("eyJ", "EYJ")},
	{name: "aws_access_key", pattern: regexp.MustCompile(`AKIA[A-Z\d]{16}`)},
	{name: "google_api_key", pattern: regexp.MustCompile(`AI(?:za|ZA)[\w-]{35}`), likely: holdsAny("AIza", "AIZA")},
	{name: "github_token", pattern: regexp.MustCompile(`(?:gh[oprsu]|GH[OPRSU])_[[:alnum:]]{36,}`), likely: holdsAny("gho_", "ghp_", "ghr_", "ghs_", "ghu_", "GH")},
	{name: "slack_token", pattern: regexp.MustCompile(`(?:xox[abprs]|XOX[ABPRS])-[[:alnum:]-]{10,}`), likely: holdsAny("xox", "XOX")},
}}

func (g *Gateway) checkSecrets(c *call) *refusal {
	return g.blockSecrets(c, c.outbound()...)
}

// checkAnswerSecrets goes beyond TokenFuse, which scans only requests.
func (g *Gateway) checkAnswerSecrets(c *call, a answer) *refusal {
	// The parts are scanned apart from the body, which holds them too, to count each secret once.
	if refused := g.blockSecrets(c, a.parts()...); refused != nil {
		return refused
	}
	return g.blockSecrets(c, string(a.body))
}

func (g *Gateway) blockSecrets(c *call, texts ...string) *refusal {
	summary := secrets.find(g.policy.DLP, texts...)
	if summary == "" {
		return nil
	}
	g.emit(c, dlpBlock, object{"summary": summary})
	return dlpRefusal(c, summary)
}

func dlpRefusal(c *call, summary string) *refusal {
	return c.refuse(http.StatusForbidden, "dlp_blocked", summary).withHeader("X-Fuse-Dlp", "blocked: "+summary)
}
