package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/prove"
	"mockryx/config"
	"mockryx/drill/report"
	"mockryx/internal/safefile"
)

// proofFlags say where a proof goes. They are no settings: a proof must not replace the reports that mockryx.yaml names.
type proofFlags struct {
	format, save string
	reports      []string
}

func proofFlagsOf(s config.Settings) proofFlags { return proofFlags{s.Format, s.Save, s.Reports} }

func (f *proofFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.format, "format", "human", "`FORMAT` of the proof on stdout: human, json or markdown")
	flags.StringVar(&f.save, "save", "", "write the proof as JSON to `FILE`, which \"mockryx report\" can show")
	flags.StringArrayVar(&f.reports, "report", nil, "write the proof to `FILE`, which ends in .md or .json (repeatable)")
}

type proofOutput struct {
	stdout io.Writer
	format string
	files  app.Files
}

// newProofOutput returns, beside an error, as much as it could make out.
func newProofOutput(cmd *cobra.Command, f proofFlags) (*proofOutput, error) {
	errs := []error{prove.CheckFormat(f.format)}
	reports := slices.DeleteFunc(slices.Clone(f.reports), func(path string) bool {
		format, err := report.FormatOf(path)
		if err == nil && prove.CheckFormat(format) == nil {
			return false
		}
		errs = append(errs, fmt.Errorf("--report %s: the file of a proof ends in .md or .json", path))
		return true
	})
	files, formatErr := app.FilesOf(config.Settings{Save: f.save, Reports: reports})
	files, folderErr := writable(files)
	return &proofOutput{cmd.OutOrStdout(), f.format, files}, errors.Join(append(errs, formatErr, folderErr)...)
}

func runProof(cmd *cobra.Command, plan prove.Plan) *prove.Proof {
	plan.Progress = func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), report.Printable(line)) }
	return prove.Run(cmd.Context(), plan)
}

// finish saves and prints a proof, and returns its exit code.
func (o *proofOutput) finish(proof *prove.Proof) error {
	saveProof(proof, o.files)
	if err := proof.Render(o.stdout, o.format); err != nil {
		return fmt.Errorf("print the proof: %w", err)
	}
	if proof.ExitCode != 0 {
		return exitCode(proof.ExitCode)
	}
	return nil
}

// fail also writes the error to the files, so that no earlier PROVEN is left in them.
func (o *proofOutput) fail(err error) error {
	saveProof(prove.Failure(err), o.files)
	return err
}

// failProofMisuse reads the command line again for the files alone, since parsing stopped at the error.
func failProofMisuse(cmd *cobra.Command, err error) error {
	var typed proofFlags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	typed.bind(flags)
	_ = flags.Parse(withTwoDashes(cmd.Root(), os.Args[1:])) // further errors can wait until the first is mended
	out, _ := newProofOutput(cmd, typed)
	return out.fail(err)
}

// saveProof writes every file. One that fails changes the verdict, so the others are then written again.
func saveProof(proof *prove.Proof, files app.Files) {
	for i, file := range files {
		var text bytes.Buffer
		err := proof.Render(&text, file.Format)
		if err == nil {
			err = safefile.Write(file.Path, text.Bytes())
		}
		if err != nil {
			proof.AddError(fmt.Errorf("save the proof to %s: %w", file.Path, err))
			saveProof(proof, slices.Concat(files[:i], files[i+1:]))
			return
		}
	}
}
