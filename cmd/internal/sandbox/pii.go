package sandbox

import (
	"regexp"
	"strings"
)

const (
	emailKind    = "pii_email"
	emailPattern = `[\w.%+-]+@[[:alnum:].-]+\.[[:alpha:]]{2,}`
)

var personalData = detector{noun: "pii finding(s)", kinds: []textKind{
	{name: emailKind, pattern: regexp.MustCompile(emailPattern), likely: holdsAny("@")},
	{name: "pii_phone", pattern: regexp.MustCompile(`\+\d(?:[ ()-]?\d){6,14}\b`)},
	{name: "pii_card", pattern: regexp.MustCompile(`\b(?:\d[ -]?){12,18}\d\b`), likely: holdsManyDigits, confirm: isCardNumber},
}}

// checkPII writes no event, because TokenFuse writes none. What masking leaves is still refused.
func (g *Gateway) checkPII(c *call) *refusal {
	if g.masks(c) {
		g.mask(c)
	}
	if summary := personalData.find(g.policy.PII, c.outbound()...); summary != "" {
		return dlpRefusal(c, summary)
	}
	return nil
}

// checkAnswerPII reads what is said, and leaves alone the whole arguments of a tool: one that mails needs an address.
func (g *Gateway) checkAnswerPII(c *call, a answer) *refusal {
	for _, text := range a.strands {
		if summary := personalData.find(g.policy.PII, text.String()); summary != "" {
			return dlpRefusal(c, summary)
		}
	}
	return nil
}

// holdsManyDigits looks for as many digits as the shortest card has, with only separators between them.
func holdsManyDigits(text string) bool {
	digits := 0
	for i := 0; i < len(text) && digits < 13; i++ {
		if b := text[i]; '0' <= b && b <= '9' {
			digits++
		} else if b != ' ' && b != '-' {
			digits = 0
		}
	}
	return digits == 13
}

var cardSeparators = strings.NewReplacer(" ", "", "-", "")

// isCardNumber applies the Luhn check, and leaves out one digit repeated.
func isCardNumber(text string) bool {
	digits := cardSeparators.Replace(text)
	sum := 0
	for i, digit := range digits {
		n := int(digit - '0')
		if (len(digits)-i)%2 == 0 {
			n = 2*n%10 + 2*n/10
		}
		sum += n
	}
	return sum%10 == 0 && strings.Trim(digits, digits[:1]) != ""
}
