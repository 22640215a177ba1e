package natsd

import (
	"fmt"
	"sync/atomic"
)

// fatalLog keeps the server's first fatal message, the only place where it says why it did not start.
type fatalLog struct {
	first atomic.Pointer[error]
}

func (l *fatalLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.first.CompareAndSwap(nil, &err)
}

func (*fatalLog) Errorf(string, ...any)  {}
func (*fatalLog) Warnf(string, ...any)   {}
func (*fatalLog) Noticef(string, ...any) {}
func (*fatalLog) Debugf(string, ...any)  {}
func (*fatalLog) Tracef(string, ...any)  {}
