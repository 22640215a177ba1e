// Package scenarios holds the shipped drills.
package scenarios

import "embed"

// Pack is every shipped scenario file.
//
//go:embed *.yaml */*.yaml
var Pack embed.FS
