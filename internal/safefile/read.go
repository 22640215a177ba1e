package safefile

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
)

// pipeWait leaves time to unlock the password manager that writes to a pipe.
const pipeWait = time.Minute

// pipes holds a func() ([]byte, error) for each path that has been read as a pipe.
var pipes sync.Map

// Read returns a file of at most so many MiB. A pipe gives its content only once,
// so that is kept for whoever reads the same path again.
func Read(path string, maxMiB int64) ([]byte, error) {
	read, known := pipes.Load(path)
	if !known && !IsPipe(path) {
		return readAll(path, maxMiB)
	}
	if !known {
		read, _ = pipes.LoadOrStore(path, sync.OnceValues(func() ([]byte, error) { return readPipe(path, maxMiB) }))
	}
	content, err := read.(func() ([]byte, error))()
	return slices.Clone(content), err
}

// IsPipe reports whether path is a pipe, as a shell's <(command) is.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

func readPipe(path string, maxMiB int64) ([]byte, error) {
	var content []byte
	done := make(chan error, 1)
	// Nothing can interrupt the opening of a pipe that has no writer, so this goroutine may be left behind.
	go func() {
		var err error
		content, err = readAll(path, maxMiB)
		done <- err
	}()
	select {
	case err := <-done:
		return content, err
	case <-time.After(pipeWait):
		return nil, fmt.Errorf("the pipe %s was not written and closed within a minute", path)
	}
}

func readAll(path string, maxMiB int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxMiB<<20+1))
	if int64(len(content)) > maxMiB<<20 {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxMiB)
	}
	return content, err
}
