//go:build unix

package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// checkPrivate accepts a file that only we can read or, as a mounted secret is, root's with group read.
func checkPrivate(info fs.FileInfo) error {
	return checkAccess(os.Geteuid(), int(info.Sys().(*syscall.Stat_t).Uid), info.Mode().Perm())
}

func checkAccess(us, owner int, mode fs.FileMode) error {
	switch {
	case owner == us && mode&0o077 != 0:
		return fmt.Errorf("has mode %04o, which lets others at it; run chmod 600 on it", mode)
	case owner == us:
		return nil
	case owner != 0:
		return errors.New("is owned by another user")
	case mode&0o037 != 0:
		return fmt.Errorf("has mode %04o; a file of root's may allow group read at most", mode)
	default:
		return nil
	}
}
