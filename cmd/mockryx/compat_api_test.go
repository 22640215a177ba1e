//go:build compat && unix

package main

import (
	"path/filepath"
	"testing"
)

const apidiffPackage = "golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5"

// checkAPI compares every package that is not internal. Where an exported field has
// an internal type, apidiff compares that type's path and name, and not its methods.
func (old release) checkAPI(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GOBIN", dir)
	runTool(t, dir, "go", "install", apidiffPackage)
	apidiff, released := filepath.Join(dir, "apidiff"), filepath.Join(dir, "released.api")
	runTool(t, old.source, apidiff, "-m", "-w", released, "mockryx")
	// It exits 0 whatever it finds.
	if changes := runTool(t, checkout, apidiff, "-m", "-incompatible", released, "mockryx"); len(changes) > 0 {
		t.Errorf("incompatible changes to the Go API:\n%s", changes)
	}
}
