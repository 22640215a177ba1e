package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mockryx/cmd/internal/prove"
	"mockryx/config"
	"mockryx/internal/prose"
)

// bindProofOutput sets s from flags alone: a proof must not replace the reports that mockryx.yaml names.
func bindProofOutput(flags *pflag.FlagSet, s *config.Settings) {
	flags.StringVar(&s.Format, "format", "human", "`FORMAT` of the proof on stdout: human, json or markdown")
	flags.StringVar(&s.Save, "save", "", "write the proof as JSON to `FILE`, which \"mockryx report\" can show")
	flags.StringArrayVar(&s.Reports, "report", nil, "write the proof to `FILE`, which ends in .md or .json (repeatable)")
}

func runProof(cmd *cobra.Command, plan prove.Plan) *prove.Proof {
	plan.Progress = func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), prose.Printable(line)) }
	return prove.Run(cmd.Context(), plan)
}

// finishProof saves and prints a proof, and returns its exit code.
func (o *output) finishProof(proof *prove.Proof) error {
	proof.Save(o.files)
	if err := proof.Render(o.stdout, o.format); err != nil {
		return fmt.Errorf("print the proof: %w", err)
	}
	return exitWith(proof.ExitCode)
}

// failProof also writes the error to the files, so that no earlier PROVEN is left in them.
func (o *output) failProof(err error) error {
	prove.Failure(err).Save(o.files)
	return err
}
