//go:build !linux

package process

// A family is known only on Linux, where /proc shows who has a command's mark.
type family struct{}

func familyOf(int, string) family { return family{} }

func (family) strays() []int { return nil }
