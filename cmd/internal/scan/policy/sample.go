package policy

import (
	"hash/crc32"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const maxExample = 500

// A sample is a text that may match, with the branches that led to it.
type sample struct {
	strings.Builder
	branches []*syntax.Regexp
	groups   map[string]string // what each has matched, by its name and by its number
}

// A sampler writes samples of one pattern. It takes a branch again only when it has taken them all.
type sampler struct {
	random *rand.Rand
	taken  map[*syntax.Regexp]bool
}

// hasNewBranch reports whether some branch within re has not been taken.
func hasNewBranch(re *syntax.Regexp, taken map[*syntax.Regexp]bool) bool {
	return slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool {
		return re.Op == syntax.OpAlternate && !taken[sub] || hasNewBranch(sub, taken)
	})
}

func (s sampler) choose(branches []*syntax.Regexp) *syntax.Regexp {
	at := s.random.IntN(len(branches))
	for range branches {
		if !s.taken[branches[at]] || hasNewBranch(branches[at], s.taken) {
			break
		}
		at = (at + 1) % len(branches)
	}
	s.taken[branches[at]] = true
	return branches[at]
}

// samples are the same each time, so that a scan can be repeated.
func (p *pattern) samples(tries int) (all []*sample) {
	if p.shape == nil {
		return nil
	}
	s := sampler{rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(p.source))), 0)), map[*syntax.Regexp]bool{}}
	for range tries {
		text := &sample{groups: map[string]string{}}
		s.write(text, p.shape)
		if text.Len() > 0 && text.Len() <= maxExample {
			all = append(all, text)
		}
	}
	return all
}

func (p *pattern) examples() (all []string) {
	for _, text := range p.samples(30) {
		all = append(all, text.String())
	}
	return all
}

func (s sampler) write(text *sample, re *syntax.Regexp) {
	times, parts := 1, re.Sub
	switch re.Op {
	case syntax.OpLiteral:
		text.WriteString(string(re.Rune))
	case syntax.OpCharClass:
		text.WriteRune(oneOf(re.Rune, s.random))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		text.WriteRune(oneOf([]rune{'a', 'z'}, s.random))
	case syntax.OpAlternate:
		parts = []*syntax.Regexp{s.choose(parts)}
		text.branches = append(text.branches, parts[0])
	case syntax.OpCapture:
		s.writeGroup(text, re)
		return
	case syntax.OpQuest:
		times = s.random.IntN(2)
	case syntax.OpStar, syntax.OpPlus:
		times = 1
		if re.Sub[0].Op != syntax.OpCharClass || len(re.Sub[0].Rune) > 0 && re.Sub[0].Rune[len(re.Sub[0].Rune)-1] > ' ' {
			times += s.random.IntN(6)
		}
	case syntax.OpRepeat:
		times = re.Min + s.random.IntN(2)*min(max(re.Max-re.Min, 0), 3)
	default: // a sequence, or an assertion that takes no text
	}
	for ; times > 0 && text.Len() <= maxExample; times-- {
		before := text.Len()
		for _, part := range parts {
			s.write(text, part)
		}
		if text.Len() == before { // or nested repeats of nothing would take for ever
			return
		}
	}
}

func (s sampler) writeGroup(text *sample, group *syntax.Regexp) {
	if name, repeats := strings.CutPrefix(group.Name, backReference); repeats {
		text.WriteString(text.groups[name])
		return
	}
	start := text.Len()
	s.write(text, group.Sub[0])
	text.groups[group.Name], text.groups[strconv.Itoa(group.Cap)] = text.String()[start:], text.String()[start:]
}

// oneOf picks from ranges of characters: a letter or a digit if it can, as those cross every API unchanged.
func oneOf(ranges []rune, random *rand.Rand) rune {
	var plain, other []rune
	for i := 0; i < len(ranges); i += 2 {
		for r := max(ranges[i], ' '); r <= min(ranges[i+1], '~'); r++ {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				plain = append(plain, r)
			} else {
				other = append(other, r)
			}
		}
	}
	for _, choice := range [][]rune{plain, other} {
		if choice != nil {
			return choice[random.IntN(len(choice))]
		}
	}
	if len(ranges) == 0 {
		return ' '
	}
	return ranges[len(ranges)-1]
}

// neighbours returns texts that differ a little from one, the closest first.
func neighbours(text string) (all []string) {
	runes := []rune(text)
	for _, at := range []int{len(runes) - 1, 0, len(runes) / 2} {
		all = append(all, string(runes[:at])+string(runes[at+1:]))
	}
	half := len(runes) / 2
	return append(all, string(runes[:half])+"_"+string(runes[half:]), "x"+text, text+"x", string(runes[:half]))
}
