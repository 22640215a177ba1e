package web

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

// FreePort picks from below the ports that systems hand out, since a slow
// gateway leaves another program half a minute in which to be given one of those.
func FreePort() (string, error) {
	const first, count, tries = 20_000, 12_000, 100
	err := errors.New("each one that was tried answers")
	for range tries {
		port := strconv.Itoa(first + rand.IntN(count))
		listener, taken := net.Listen("tcp", "127.0.0.1:"+port)
		// A child that was forked meanwhile keeps the listener until its exec.
		if taken == nil && listener.Close() == nil && !Answers(port) {
			return port, nil
		}
		err = cmp.Or(taken, err)
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

// Answers reports whether something listens on a port of loopback.
func Answers(port string) bool {
	conn, err := net.DialTimeout("tcp", "127.0.0.1:"+port, 3*time.Second)
	return err == nil && conn.Close() == nil
}
