// Package prose shapes the text that reports and the dashboard show.
package prose

import (
	"fmt"
	"strings"
)

// Plural returns a count with its noun: "1 drill", "2 drills".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Clip cuts s to about limit bytes, and puts invalid in place of what is then not UTF-8.
func Clip(s string, limit int, invalid string) string {
	if len(s) > limit {
		s = s[:limit] + "…"
	}
	return strings.ToValidUTF8(s, invalid)
}
