// Package nearmiss finds the name that a misspelt word was meant to be.
package nearmiss

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the lower-case choice that word, in any case, is or probably misspells.
func Nearest(word string, choices []string) (string, bool) {
	return Within(2, strings.ToLower(word), choices)
}

// Within returns the first of the closest choices, if word differs from it by
// at most that many edits and in at most half its letters.
func Within(edits int, word string, choices []string) (best string, ok bool) {
	const longest = 64 // the distance is quadratic, and no name is this long
	if len(word) > longest {
		return "", false
	}
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(word, choice)
		if distance <= edits && distance*2 <= len(choice) {
			best, edits = choice, distance-1
		}
	}
	return best, best != ""
}
