package prove

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"mockryx/internal/process"
)

// A specimen is a small proof whose result is known.
type specimen struct {
	name    string
	needs   string // a program
	plan    Plan
	setup   []string // a command to run in the original
	verdict Verdict
	shows   string // in the printed proof
}

var specimenFiles = map[string]string{
	"guard.sh":      "# FAIL-CLOSED refuse\n[ \"$1\" != hostile ] || exit 1\n# END-FAIL-CLOSED\necho served\n",
	"half.sh":       "# FAIL-CLOSED half\nif [ \"$1\" = hostile ]; then\n# END-FAIL-CLOSED\nexit 1\nfi\n",
	"test.sh":       "sh \"$1\" allowed || exit 1\nif sh \"$1\" hostile; then eval \"${2:-echo not ok; exit 1}\"; fi\n",
	"fixtures.yaml": "command: sh guard.sh\nfixtures: [{name: a, args: [allowed], exit: 0}, {name: h, args: [hostile], exit: 1}]\n",
	"guard.py":      "def allowed(amount):\n    return amount < 10\n",
	"test.py":       "from guard import allowed\nassert allowed(1) and not allowed(50)\n",
}

func specimens(repo string) []specimen {
	shell := func(name, test string, verdict Verdict, shows string) specimen {
		return specimen{name: name, needs: "sh", plan: Plan{Files: []string{"guard.sh"}, Trial: Command{Test: test}}, verdict: verdict, shows: shows}
	}
	invalid := shell("a mutant that does not parse is invalid", "sh test.sh half.sh", Indeterminate, string(Invalid))
	invalid.plan.Files = []string{"half.sh"}
	elsewhere := shell("a failure that misses --expect is no kill", "", Indeterminate, string(KilledElsewhere))
	elsewhere.plan.Trial = Command{Test: "sh test.sh guard.sh", Expect: regexp.MustCompile("never printed")}
	hang := shell("a hang is no kill", `sh test.sh guard.sh "sleep 600"`, Indeterminate, string(Timeout))
	hang.plan.Timeout = 2 * time.Second
	fixtures := shell("a hostile fixture that gets through is a kill", "", Proven, "1 hostile, 1 allowed")
	fixtures.plan.Trial = &Fixtures{Path: filepath.Join(repo, "fixtures.yaml")}
	return []specimen{
		shell("a tested guard is killed", "sh test.sh guard.sh", Proven, string(Killed)),
		shell("an untested guard survives", "sh guard.sh allowed", NotProven, string(Survived)),
		fixtures, invalid, elsewhere, hang,
		shell("a linter's failure is no kill", `sh test.sh guard.sh "echo unused variable; exit 1"`, Indeterminate, "pass --expect"),
		shell("a crash is no kill", `sh test.sh guard.sh "exit 139"`, Indeterminate, string(KilledElsewhere)),
		// The mark is left three folders above the copy, beside the snapshot.
		shell("a kill that does not repeat is flaky", `sh test.sh guard.sh "mkdir ../../../once || exit 0; echo not ok; exit 1"`, Indeterminate, string(Flaky)),
		shell("a red baseline stops the proof", "sh guard.sh hostile", Indeterminate, "the baseline is red"),
		shell("a test of the original fails the canary", "sh test.sh "+process.Quote(filepath.Join(repo, "guard.sh")), Indeterminate, "the canary survived"),
		{
			name: "stale Python bytecode hides nothing", needs: "python3", verdict: Proven, shows: string(Killed),
			setup: []string{"python3", "-E", "-m", "compileall", "--invalidation-mode", "unchecked-hash", "guard.py"},
			plan:  Plan{Files: []string{"guard.py"}, Subs: []Sub{{"< 10", "< 99"}}, Trial: Command{Test: "python3 -E test.py"}},
		},
	}
}

// SelfTest runs small proofs whose results are known, and writes a line for each.
func SelfTest(ctx context.Context, w io.Writer) error {
	repo, err := os.MkdirTemp("", "mockryx-selftest-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(repo)
	for name, text := range specimenFiles {
		if err := os.WriteFile(filepath.Join(repo, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	passed, failed := 0, 0
	for _, s := range specimens(repo) {
		if _, err := exec.LookPath(s.needs); err != nil {
			fmt.Fprintf(w, "skip  %s: no %s on the PATH\n", s.name, s.needs)
			continue
		}
		switch err := s.run(ctx, repo); {
		case ctx.Err() != nil:
			return errInterrupted
		case err != nil:
			failed++
			fmt.Fprintf(w, "FAIL  %s: %v\n", s.name, err)
		default:
			passed++
			fmt.Fprintf(w, "ok    %s\n", s.name)
		}
	}
	if failed > 0 || passed == 0 {
		return fmt.Errorf("the self-test passed %d and failed %d, so do not rely on proofs from this machine", passed, failed)
	}
	return nil
}

func (s specimen) run(ctx context.Context, repo string) error {
	if s.setup != nil {
		cmd := exec.CommandContext(ctx, s.setup[0], s.setup[1:]...)
		cmd.Dir = repo
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %q", s.setup[0], err, output)
		}
	}
	s.plan.Repo = repo
	proof := Run(ctx, s.plan)
	var text strings.Builder
	if err := proof.Print(&text); err != nil {
		return err
	}
	if proof.Verdict != s.verdict || !strings.Contains(text.String(), s.shows) {
		return fmt.Errorf("expected %s with %q, but got:\n%s", s.verdict, s.shows, &text)
	}
	return nil
}
