package dashboard

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"mockryx/internal/prose"
)

// clip returns printable text of about limit bytes at most, which shares no memory with s.
func clip(s string, limit int) string {
	return prose.Clip(prose.Printable(s[:min(len(s), limit+1)]), limit, "")
}

// clipName keeps apart the names that differ only past the limit.
func clipName(s string) string {
	name := clip(s, maxName)
	if len(name) > maxName || len(s) > maxName {
		name += digest(s)
	}
	return name
}

// shorten cuts long labels down to the part in which they differ. If two would then read the same, all stay whole.
func shorten(labels []string) []string {
	const width, lead = 14, 4
	short := slices.Clone(labels)
	for i, label := range labels {
		runes, shared := []rune(label), 0
		if len(runes) <= width+2 {
			continue
		}
		for _, other := range labels {
			if other != label {
				shared = max(shared, commonStart(runes, []rune(other)))
			}
		}
		from := 0
		if shared >= width {
			from = min(shared-lead, len(runes)-width)
		}
		short[i] = string(runes[from : from+width])
		if from > 0 {
			short[i] = "…" + strings.TrimLeft(short[i], ".")
		}
		if from+width < len(runes) {
			short[i] += "…"
		}
	}
	for i := range short {
		for j := range short {
			if short[i] == short[j] && labels[i] != labels[j] {
				return labels
			}
		}
	}
	return short
}

func commonStart(a, b []rune) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

// key stands for a name in an address. The history's names are clipped already, and need only their digest.
func key(name string) string { return digest(clipName(name)) }
