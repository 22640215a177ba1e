package dashboard

import (
	"crypto/sha256"
	"fmt"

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

// shorten keeps both ends of a long label: a commit is known by its start, and an image by its end.
func shorten(label string) string {
	const start, end = 7, 10
	if runes := []rune(label); len(runes) > start+end+1 {
		return string(runes[:start]) + "…" + string(runes[len(runes)-end:])
	}
	return label
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

// key stands for a name in an address. The history's names are clipped already, and need only their digest.
func key(name string) string { return digest(clipName(name)) }
