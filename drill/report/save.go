package report

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"mockryx/drill"
)

// Save writes r to a file that only its owner can read. A reader sees the old file or the new one, never a part.
func Save(path string, r *drill.Report, format string) error {
	var buf bytes.Buffer
	err := Render(&buf, r, format)
	if err == nil {
		err = replace(path, buf.Bytes())
	}
	// The temporary file's name would only confuse.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return fmt.Errorf("save the report to %s: %w", path, err)
	}
	return nil
}

func replace(path string, content []byte) error {
	// A device or a pipe, such as /dev/stderr, must be written to and not replaced.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, content, 0o600)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".mockryx-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
