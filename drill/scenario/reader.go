package scenario

import "mockryx/internal/strictyaml"

// A reader turns the nodes of one file into drills.
type reader struct {
	strictyaml.Reader
	overrides map[string]string
	scope
}
