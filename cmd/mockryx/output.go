package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/internal/safefile"
)

// output is where a command's report or proof goes: stdout, and the files that were asked for.
type output struct {
	stdout, stderr io.Writer
	format         string
	files          app.Files
}

// prepare loads the settings and checks the outputs. With an error it still
// returns as much of the output as it could make out, for output.fail.
func prepare(cmd *cobra.Command) (*output, config.Settings, error) {
	settings, err := loadSettings(cmd)
	out, outErr := newOutput(cmd, report.AllFormats, settings)
	return out, settings, cmp.Or(err, outErr)
}

// newOutput creates the files' folders, so that a wrong path shows before the work and not after it.
// Beside an error it returns an output with the files that can be written.
func newOutput(cmd *cobra.Command, formats report.Formats, s config.Settings) (*output, error) {
	out := &output{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), format: "human"}
	formatErr := formats.Check(s.Format)
	if formatErr == nil {
		out.format = strings.ToLower(s.Format)
	}
	files, filesErr := app.FilesIn(formats, s)
	errs := []error{formatErr, filesErr}
	for _, file := range files {
		if err := file.Prepare(); err != nil {
			errs = append(errs, fmt.Errorf("cannot save the report to %s: %w", file.Path, err))
		} else {
			out.files = append(out.files, file)
		}
	}
	return out, errors.Join(errs...)
}

// errUnfinished is in the files while a command works.
var errUnfinished = errors.New("this run did not finish: it was killed, or is still going on")

// begin replaces the reports of an earlier run, so that a kill leaves no old pass in them. Their memory is kept.
func (o *output) begin(job app.Job) {
	earlier := output{files: holdingResults(o.files)}
	if job.Baseline == nil {
		job.Baseline = earlier.rescueMemory(job.Settings.Baseline)
	}
	earlier.save(job.Failure(errUnfinished)) // a file that fails now fails again at the end, and is reported then
}

// holdingResults returns the files that have something in them.
// It follows their links for good: one such as /dev/stdout leads nowhere once its file has been replaced.
func holdingResults(files app.Files) (held app.Files) {
	for i := range files {
		if files[i].HasContent() {
			files[i].Path = safefile.Resolve(files[i].Path)
			held = append(held, files[i])
		}
	}
	return held
}

// finish saves and prints a report, and returns its exit code.
func (o *output) finish(result *drill.Report) error {
	o.save(result)
	return o.print(result)
}

// fail reports a job that could not start, also in the files, so that no earlier pass is left in them.
func (o *output) fail(job app.Job, err error) error {
	if job.Baseline == nil {
		job.Baseline = o.rescueMemory(job.Settings.Baseline)
	}
	result := job.Failure(err)
	o.save(result)
	if o.format != "human" {
		return o.print(result)
	}
	return errors.New(strings.Join(result.Errors, "\n"))
}

// rescueMemory returns the JSON report that is about to be replaced, since the next run may
// use that file as its baseline. A baseline that cannot be read is not replaced at all.
func (o *output) rescueMemory(baseline string) (earlier *drill.Report) {
	named, _ := os.Stat(baseline) // without one, no file is the same
	o.files = slices.DeleteFunc(o.files, func(f app.File) bool {
		info, err := os.Stat(f.Path)
		if err != nil || f.Format != "json" || !info.Mode().IsRegular() {
			return false
		}
		saved, err := app.ReadReport(f.Path)
		earlier = cmp.Or(earlier, saved)
		return err != nil && os.SameFile(info, named)
	})
	return earlier
}

func (o *output) save(result *drill.Report) { o.files = o.files.Save(result) }

// saveAndPublish writes the files first: if one fails, the closing sim_run must not say held. It publishes even after Ctrl-C.
func (o *output) saveAndPublish(ctx context.Context, session *app.Session, result *drill.Report) {
	o.save(result)
	if !session.Publishes() {
		return
	}
	if err := session.Publish(context.WithoutCancel(ctx), report.Closing(result)...); err != nil {
		result.AddError(fmt.Errorf("publish the result: %w", err))
		o.save(result)
	}
}

func (o *output) print(result *drill.Report) error {
	var err error
	if o.format == "human" {
		err = report.Terminal(o.stdout, result, inColor(o.stdout))
	} else {
		err = report.Render(o.stdout, result, o.format)
	}
	if err != nil {
		result.AddError(fmt.Errorf("print the report: %w", err))
	}
	// On a terminal the human report has just shown them.
	if o.format != "human" || !isTerminal(o.stdout) || err != nil {
		for _, message := range result.Errors {
			printError(o.stderr, errors.New(message))
		}
	}
	return exitWith(result.ExitCode)
}

func inColor(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
