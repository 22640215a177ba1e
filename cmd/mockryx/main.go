// Command mockryx runs fire drills against an LLM gateway. "mockryx help" lists its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"mockryx/internal/prose"
)

// An exitCode ends the program after a command has said all there is to say.
type exitCode int

// cannotTell is the exit code for misuse and for doubt. 1 is kept for a gap.
const cannotTell = 2

func (c exitCode) Error() string { return fmt.Sprint("exit ", int(c)) }

// exitWith returns nil for 0.
func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return exitCode(code)
}

// gate marks a command whose exit code releases software, so that asking it for help must not exit 0.
var gate = map[string]string{"gate": "true"}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	root := rootCommand()
	ctx, stop := signal.NotifyContext(context.Background(), endingSignals(root, args)...)
	defer stop()
	// The first signal lets a command finish in order; a second one ends it at once.
	context.AfterFunc(ctx, stop)

	root.SetArgs(withTwoDashes(root, args))
	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		printError(os.Stderr, err)
		return cannotTell
	}
	if helped, _ := cmd.Flags().GetBool("help"); helped && cmd.Annotations["gate"] != "" || len(args) == 0 {
		return cannotTell
	}
	return 0
}

// endingSignals has SIGHUP too for a command that gives a verdict, unless it runs under nohup.
// Otherwise a closed terminal would leave its processes running, and an earlier pass in its report files.
func endingSignals(root *cobra.Command, args []string) []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if cmd, _, err := root.Find(args); err == nil && cmd.Annotations["gate"] != "" && !signal.Ignored(syscall.SIGHUP) {
		return append(signals, syscall.SIGHUP)
	}
	return signals
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "mockryx",
		Short: "Fire drills for the guardrails of your own LLM gateway",
		Long: `Mockryx fires hostile requests at your own pre-production LLM gateway, and checks
its answer, the reactions on the event bus, and what reached the provider.

Exit codes: 0 all was tested and held, 1 a gap was found, 2 it could not tell.
Start with "mockryx demo", or with "mockryx scan URL" on a gateway of your own.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainMisuse)
	groupFlags(root)
	root.AddCommand(
		demoCommand(),
		scanCommand(),
		initCommand(),
		validateCommand(),
		runCommand(),
		reportCommand(),
		serveCommand(),
		triggerCommand(),
		bridgeCommand(),
		dashboardCommand(),
		proveCommand(),
		providerCommand(),
		sandboxCommand(),
		versionCommand(),
	)
	for _, cmd := range root.Commands() {
		cmd.Flags().SortFlags = false
	}
	return root
}

// withTwoDashes rewrites -gateway as --gateway, which the original Mockryx takes alike.
func withTwoDashes(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args[:min(len(args), 1)])
	if err != nil {
		return args
	}
	rewritten := append([]string{}, args...)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		flag := cmd.Flags().Lookup(name)
		if !strings.HasPrefix(args[i], "-") || flag == nil && name != "help" {
			continue
		}
		rewritten[i] = "--" + strings.TrimLeft(args[i], "-")
		if flag != nil && flag.NoOptDefVal == "" && !hasValue {
			i++ // its value, whatever that looks like
		}
	}
	return rewritten
}

func printError(w io.Writer, err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(w, prose.Printable(strings.ReplaceAll(line, "\t", "  ")))
	}
}

func logger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}
