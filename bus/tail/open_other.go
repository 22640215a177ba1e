//go:build !windows

package tail

import "os"

func openShared(path string) (*os.File, error) { return os.Open(path) }
