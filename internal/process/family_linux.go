package process

import (
	"slices"

	"github.com/prometheus/procfs"
)

// A family is a command and all that it has started, in whatever process group.
type family struct {
	group int
	mark  string // in the environment of each
	born  uint64 // no member is older
}

// familyOf takes a command that has not been waited for.
func familyOf(pid int, mark string) family {
	f := family{group: pid, mark: mark}
	if command, err := procfs.NewProc(pid); err == nil {
		stat, _ := command.Stat() // without it, older processes are looked at too
		f.born = stat.Starttime
	}
	return f
}

// strays returns the members that have left the group, as timeout(1) and many an MCP server do.
func (f family) strays() (pids []int) {
	all, _ := procfs.AllProcs() // without /proc, only the group is known
	for _, p := range all {
		if stat, err := p.Stat(); err != nil || stat.Starttime < f.born || stat.PGRP == f.group {
			continue
		}
		if environment, _ := p.Environ(); slices.Contains(environment, f.mark) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}
