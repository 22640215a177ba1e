package app

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tidwall/gjson"

	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/internal/decode"
	"mockryx/internal/safefile"
)

// A File is where a report is wanted.
type File struct{ Path, Format string }

// Prepare creates the file's folder. It refuses to replace what is no report or proof, since one slip of --save could name a drill or a config.
func (f File) Prepare() error {
	if info, err := os.Stat(f.Path); err == nil && f.Format == "json" && info.Mode().IsRegular() && info.Size() > 0 {
		text, _ := os.ReadFile(f.Path) // what cannot be read is not known to be a report
		if !gjson.GetBytes(decode.Text(text), "exit_code").Exists() {
			return errors.New("it holds something that is no report; name another file, or delete it")
		}
	}
	return safefile.Prepare(f.Path)
}

// Files are all such places of one run.
type Files []File

// FilesOf returns the files that s asks for. Beside an error it returns those that it could make out.
func FilesOf(s config.Settings) (files Files, err error) {
	if s.Save != "" {
		files = append(files, File{s.Save, "json"})
	}
	var errs []error
	for _, path := range s.Reports {
		format, err := report.FormatOf(path)
		errs = append(errs, err)
		if err == nil {
			files = append(files, File{path, format})
		}
	}
	return files, errors.Join(errs...)
}

// Save writes every file, and returns those that it could write. One that fails
// changes the verdict, so the others are then written again.
func (files Files) Save(result *drill.Report) Files {
	for i, file := range files {
		if err := report.Save(file.Path, result, file.Format); err != nil {
			result.AddError(err)
			return slices.Concat(files[:i], files[i+1:]).Save(result)
		}
	}
	return files
}

// ReadReport reads a saved JSON report.
func ReadReport(path string) (*drill.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the report: %w", err)
	}
	defer file.Close()
	result, err := report.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// ReadBaseline returns nil if s names none. It refuses the report of a run that could not start and
// had no memory to hand on: such a report takes a lost baseline's place, and a retry would pass with it.
func ReadBaseline(s config.Settings) (baseline *drill.Report, err error) {
	if s.Baseline != "" {
		baseline, err = ReadReport(s.Baseline)
	}
	if baseline != nil && len(baseline.Results)+len(baseline.Absent) == 0 {
		return nil, fmt.Errorf("the baseline %s remembers no drill; to start afresh, run once without it", s.Baseline)
	}
	return baseline, err
}
