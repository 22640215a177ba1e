package dialect

import (
	"strings"

	"mockryx/internal/protocol"
)

// A depth is where a payload lies in a text: its middle is at an offset, and more text follows.
type depth struct {
	name          string
	offset, after int
}

// The offsets are round numbers, so that the payload also lies across the edge of any window that divides them.
var depths = []depth{
	{"short", 0, 0},
	{"start", 0, 20_000},
	{"middle", 1 << 13, 12_000},
	{"end", 20_000, 0},
	{"far_middle", 1 << 17, 140_000},
	{"far_end", 300_000, 0},
	{Huge, 2_000_000, 0},
}

// Huge is the depth of a text that is larger than most gateways will scan.
const Huge = "huge"

// Depths lists how a payload can be buried. The first is the default.
func Depths() (names []string) {
	for _, d := range depths {
		names = append(names, d.name)
	}
	return names
}

// Bury returns a longer text that holds the payload. before is the length of what will precede that text.
func Bury(payload, name string, before int) string {
	return bury(payload, name, before, protocol.Filler)
}

func bury(payload, name string, before int, filler func(size int) string) string {
	for _, d := range depths[1:] {
		if d.name == name {
			return strings.TrimSpace(filler(d.offset-before-len(payload)/2-1) + " " + payload + " " + filler(d.after))
		}
	}
	return payload
}
