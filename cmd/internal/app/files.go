package app

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/internal/decode"
	"mockryx/internal/safefile"
)

// A File is where a report or a proof is wanted.
type File struct{ Path, Format string }

// Prepare creates the file's folder. It refuses to replace what is no report or proof,
// since one slip of --save or --report could name a file of the user's.
func (f File) Prepare() error {
	if f.HasContent() && !isResult(headOf(f.Path)) {
		return errors.New("it holds something that is no report; name another file, or delete it")
	}
	return safefile.Prepare(f.Path)
}

// HasContent reports whether writing the file would replace something. It is false of a pipe or a device.
func (f File) HasContent() bool {
	info, err := os.Stat(f.Path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// headOf returns enough of a file to tell its kind, or nothing if it cannot be read.
func headOf(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	return decode.Text(head)
}

var resultMarkup = regexp.MustCompile(`^(?:` +
	`## Mockryx · |# Proof: (?:PROVEN|NOT PROVEN|INDETERMINATE)\r?\n|` +
	`<\?xml .*\s+<testsuites name="mockryx"|` +
	`<!doctype html>(?:\s+<(?:html|head|meta).*)+\s+<title>[A-Z]+ · Mockryx · )`)

// isResult knows a report or a proof by its start, in any format and of any release.
func isResult(head []byte) bool {
	isJSON := gjson.GetBytes(head, "run_id").Exists() && gjson.GetBytes(head, "generated_at").Exists()
	isSARIF := gjson.GetBytes(head, "runs.0.tool.driver.name").Str == "Mockryx"
	return resultMarkup.Match(head) || bytes.HasPrefix(head, []byte("{")) && (isJSON || isSARIF)
}

// Files are all such places of one run.
type Files []File

// FilesOf returns the files that s asks for. Beside an error it returns those that it could make out.
func FilesOf(s config.Settings) (Files, error) { return FilesIn(report.AllFormats, s) }

// FilesIn is [FilesOf] for a result that has only some formats.
func FilesIn(formats report.Formats, s config.Settings) (files Files, err error) {
	if s.Save != "" {
		files = append(files, File{s.Save, "json"})
	}
	var errs []error
	for _, path := range s.Reports {
		format, err := formats.Of(path)
		errs = append(errs, err)
		if err == nil {
			files = append(files, File{path, format})
		}
	}
	return files, errors.Join(errs...)
}

// Save is [Files.Write] for a report.
func (files Files) Save(result *drill.Report) Files {
	return files.Write(func(w io.Writer, f File) error { return report.RenderAt(w, result, f.Format, f.Path) }, result.AddError)
}

// Write renders a result into every file, and returns those that it could write.
// One that fails goes to addError and changes the verdict, so the others are then written again.
func (files Files) Write(render func(io.Writer, File) error, addError func(error)) Files {
	for i, file := range files {
		var text bytes.Buffer
		err := render(&text, file)
		if err == nil {
			err = safefile.Write(file.Path, text.Bytes())
		}
		if err != nil {
			addError(fmt.Errorf("save the report to %s: %w", file.Path, err))
			return slices.Concat(files[:i], files[i+1:]).Write(render, addError)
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
