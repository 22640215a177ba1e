// Package costly keeps the tests that take most of the time out of a plain "go test". Only tests import it.
package costly

import (
	"os"
	"testing"
)

const variable = "MOCKRYX_TEST_ALL"

// Skip skips a test unless all are to run.
func Skip(t testing.TB) {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skip(variable + " is not set; see task test:all")
	}
}

// Size returns the full size of a test if all are to run, and else the quick one.
func Size(quick, full int) int {
	if os.Getenv(variable) == "" {
		return quick
	}
	return full
}
