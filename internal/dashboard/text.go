package dashboard

import (
	"crypto/sha256"
	"fmt"
	"time"

	"mockryx/drill/report"
	"mockryx/internal/prose"
)

// clip returns printable text of about limit bytes at most, which shares no memory with s.
func clip(s string, limit int) string {
	return prose.Clip(report.Printable(s[:min(len(s), limit+1)]), limit, "")
}

// clipName keeps apart the names that differ only past the limit.
func clipName(s string) string {
	name := clip(s, maxName)
	if len(name) > maxName || len(s) > maxName {
		name += digest(s)
	}
	return name
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

func milliseconds(ms float64) string {
	switch {
	case ms < 10:
		return fmt.Sprintf("%.1f ms", ms)
	case ms < 1000:
		return fmt.Sprintf("%.0f ms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%.1f s", ms/1000)
	default:
		return (time.Duration(ms/1000) * time.Second).String()
	}
}
