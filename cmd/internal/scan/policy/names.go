package policy

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
)

var unsafeInName = regexp.MustCompile(`[^\pL\pM\pN_-]+`)

// nameOf returns a text in a form that can name a drill and a file.
func nameOf(text string) string {
	name := []rune(strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(text), "-"), "-"))
	return string(name[:min(len(name), 40)])
}

// nameAfter names a thing that has no name by its content, which stays when its list is edited.
func nameAfter(content string) string {
	if nameOf(content) == content {
		return content
	}
	name := []rune(nameOf(content))
	words := strings.FieldsFunc(string(name[:min(len(name), 20)]), func(r rune) bool { return r == '-' })
	return strings.Join(append(words, digest(content)), "-")
}

func digest(content string) string {
	return fmt.Sprintf("%06x", crc32.ChecksumIEEE([]byte(content))>>8)
}

// makeNamesUnique tells rules of one name apart by their content. Only those that are also alike in that are counted.
func (p *Policy) makeNamesUnique() {
	shared, seen := map[string]int{}, map[string]int{}
	for _, r := range p.Rules {
		shared[r.Name]++
	}
	for _, r := range p.Rules {
		content := cmp.Or(r.Path, r.Hit)
		if r.pattern != nil {
			content = r.pattern.source
		}
		if shared[r.Name] > 1 {
			r.Name += "." + digest(content)
		}
		if seen[r.Name]++; seen[r.Name] > 1 {
			r.Name = fmt.Sprint(r.Name, ".", seen[r.Name])
		}
	}
}
