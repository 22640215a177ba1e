package report

import (
	"bytes"
	"fmt"

	"mockryx/drill"
	"mockryx/internal/safefile"
)

// Save writes r to a file that only its owner can read. A reader sees the old file or the new one, never a part.
func Save(path string, r *drill.Report, format string) error {
	var buf bytes.Buffer
	err := renderAt(&buf, r, format, path)
	if err == nil {
		err = safefile.Write(path, buf.Bytes())
	}
	if err != nil {
		return fmt.Errorf("save the report to %s: %w", path, err)
	}
	return nil
}
