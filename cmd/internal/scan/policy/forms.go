package policy

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"mockryx/internal/prose"
)

const (
	mostForms, formTries = 100, 400
	// A shorter part might be in a call by chance. Our fixed examples hold words, so their runs must be longer.
	shortestPart, shortestFixedRun = 6, 12
)

// A Form is a hit for one branch of a rule. Its Parts would each give too much of it away.
type Form struct {
	Hit   string
	Parts []string
}

// Name comes from the hit, so that an accepted finding does not pass to another branch when the rule is edited.
func (f Form) Name() string {
	const prefix = "hit-"
	if strings.Contains(f.Hit, keyLines[0]) {
		return prefix + "a-private-key-of-several-lines"
	}
	if name := nameOf(f.Hit); name != f.Hit {
		return fmt.Sprintf("%s%s-%08x", prefix, name, crc32.ChecksumIEEE([]byte(f.Hit)))
	}
	return prefix + f.Hit
}

// findForms gives a Text rule a hit for each branch, unless its one hit leaves nothing more to ask.
func (p *Policy) findForms(r *Rule) {
	all := []Form{{r.Hit, ends(r.Hit, shortestFixedRun)}}
	if r.pattern != nil {
		samples := r.pattern.samples(formTries)
		picked := pick(samples, func(hit string) bool { return !r.pattern.leaves(hit) })
		all = picked.forms(samples)
		if why := picked.missed(r.pattern, samples); why != "" {
			p.skip(r.Name, why)
		}
		all = withWholeKey(all)
	}
	if len(all) != 1 || len(all[0].Parts) > 0 && r.Canary == "" {
		r.Forms = all
	}
}

var keyLines = []string{"MIIExampleOnlyNeverIssuedAndNoKeyOfAnyoneAtAllJustADrillsOwnText", "ItsSecondLineIsAsMadeUpAsTheOneBeforeIt="}

// keyInHit is a PEM header and, if a footer follows, all up to its end.
var keyInHit = regexp.MustCompile(`(?is)-*BEGIN([\w ]*PRIVATE KEY\w*(?: BLOCK)?)-*(?:.*END[\w ]*PRIVATE KEY\w*(?: BLOCK)?-*)?`)

// withWholeKey adds a private key as people paste it, if a hit is about one. A pattern may mask only its first line, or not cross lines.
func withWholeKey(forms []Form) []Form {
	// A hit with a backslash is of a key that is escaped into one line.
	at := slices.IndexFunc(forms, func(f Form) bool { return keyInHit.MatchString(f.Hit) && !strings.Contains(f.Hit, `\`) })
	if at < 0 {
		return forms
	}
	hit := keyInHit.ReplaceAllString(forms[at].Hit, "-----BEGIN${1}-----\n"+strings.Join(keyLines, "\n")+"\n-----END${1}-----")
	return append(forms, Form{hit, slices.Concat(ends(keyLines[0], shortestPart), ends(keyLines[1], shortestPart))})
}

// picks are samples of which each takes a branch that the ones before it do not.
type picks struct {
	samples []*sample
	taken   map[*syntax.Regexp]bool
}

func pick(samples []*sample, fit func(string) bool) picks {
	p := picks{taken: map[*syntax.Regexp]bool{}}
	for _, s := range samples {
		if len(p.samples) < mostForms && p.lack(s) && fit(s.String()) {
			if !slices.ContainsFunc(p.samples, func(other *sample) bool { return other.String() == s.String() }) {
				p.samples = append(p.samples, s)
			}
			for _, branch := range s.branches {
				p.taken[branch] = true
			}
		}
	}
	return p
}

func (p picks) lack(s *sample) bool {
	return p.samples == nil || slices.ContainsFunc(s.branches, func(branch *syntax.Regexp) bool { return !p.taken[branch] })
}

// missed says why some branch of a pattern has no pick, if one has none.
func (p picks) missed(whole *pattern, among []*sample) string {
	switch at := slices.IndexFunc(among, p.lack); {
	case whole.shape != nil && !hasNewBranch(whole.shape, p.taken):
		return ""
	case len(p.samples) == mostForms:
		return fmt.Sprintf("only %d of its branches got a hit", mostForms)
	case at >= 0:
		return fmt.Sprintf("no hit was found for some of its branches, such as that of %q", prose.Clip(among[at].String(), 40, "?"))
	}
	return "no hit was found for some of its branches"
}

func (p picks) forms(among []*sample) (all []Form) {
	for _, s := range p.samples {
		// What the pattern spells out is no secret, and a mask may well repeat it.
		all = append(all, Form{s.String(), slices.DeleteFunc(ends(s.String(), shortestPart), func(part string) bool {
			return slices.ContainsFunc(among, func(other *sample) bool { return other != s && strings.Contains(other.String(), part) })
		})})
	}
	return all
}

var lettersAndDigits = regexp.MustCompile(`[0-9A-Za-z]+`)

// ends returns both ends of a hit's longest run of letters and digits. Each is over half of it, so a mask that leaves that much leaves one of them.
func ends(hit string, shortestRun int) []string {
	run := slices.MaxFunc(append(lettersAndDigits.FindAllString(hit, -1), ""), func(a, b string) int { return len(a) - len(b) })
	if len(run) < shortestRun {
		return nil
	}
	size := max(len(run)/2+1, shortestPart)
	return slices.Compact([]string{run[:size], run[len(run)-size:]})
}
