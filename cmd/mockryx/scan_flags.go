package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mockryx/cmd/internal/scan"
	"mockryx/drill/scenario"
)

const (
	scanProvider = "127.0.0.1:4199"
	scanTimeout  = time.Minute // a scan keeps a gateway of one thread busy, and its own load must not be a finding
)

// check refuses flags that do not go together, and completes the settings.
func (job *scanJob) check(cmd *cobra.Command, args []string) error {
	s := &job.Settings
	if len(args) == 1 {
		s.Gateway = args[0]
	}
	s.Bus = "" // a scan has no flags for one, and runs its own provider
	job.Scan.Require, s.Require, s.LeftOut = s.Require, nil, nil
	if !cmd.Flags().Changed("timeout") {
		s.Timeout = max(s.Timeout, scanTimeout)
	}
	if err := cmp.Or(job.readSamples(), job.readRenewal(cmd), job.readLock()); err != nil {
		return err
	}
	switch blind := job.Drills[0].Lock.NoProvider; {
	case job.start != "" && job.policy == "":
		return errors.New("--start needs --policy FILE")
	case job.start != "" && (len(args) > 0 || cmd.Flags().Changed("gateway")):
		return errors.New("--start does not go with a URL: it starts a gateway of its own")
	case job.start == "" && (len(args) > 1 || s.Gateway == ""):
		return errors.New("scan takes the URL of one gateway, or --policy FILE --start COMMAND")
	case job.only != nil && job.dir != "":
		return errors.New("--only does not go with --write: a lock is for the whole gateway")
	case blind && (cmd.Flags().Changed("provider-listen") || job.policy != ""):
		return errors.New("--no-provider, or a lock's no_provider, goes with neither --provider-listen nor --policy")
	case blind:
		s.ProviderListen = ""
	default:
		s.ProviderListen = cmp.Or(s.ProviderListen, scanProvider)
	}
	return nil
}

var sampleName = regexp.MustCompile(`^[\pL\pN_-]+$`)

func (job *scanJob) readSamples() error {
	const shortest, longest = 4, 10 << 10
	for _, sample := range job.samples {
		name, text, _ := strings.Cut(sample, "=")
		taken := func(g scenario.Guard) bool { return g.Name == name }
		switch {
		case !sampleName.MatchString(name) || len(strings.TrimSpace(text)) < shortest || len(text) > longest:
			return errors.New("--sample takes NAME=TEXT: a name of letters, digits, _ and -, and a text of 4 bytes to 10 KiB")
		case slices.ContainsFunc(slices.Concat(scenario.CommonGuards(), job.Scan.Samples), taken), strings.Contains(name, "_in_"):
			return fmt.Errorf("--sample %s: that name is taken, or has _in_, which says where a guard acts", name)
		}
		job.Scan.Samples = append(job.Scan.Samples, scenario.Guard{Name: name, Hit: text})
	}
	return nil
}

func (job *scanJob) readRenewal(cmd *cobra.Command) (err error) {
	today := time.Now().UTC().Truncate(24 * time.Hour)
	renewal := &scan.Renewal{Reason: strings.TrimSpace(job.accept), Until: today.AddDate(0, 0, 90), Logs: len(job.Settings.WatchLogs) > 0}
	if job.until != "" {
		renewal.Until, err = time.Parse(time.DateOnly, job.until)
	}
	switch accepts := cmd.Flags().Changed("accept"); {
	case accepts && (job.dir == "" || renewal.Reason == ""):
		return errors.New("--accept needs a reason, and --write DIR for the lock that keeps it")
	case job.until != "" && !accepts:
		return errors.New("--until needs --accept REASON")
	case err != nil || renewal.Until.Before(today):
		return fmt.Errorf("--until must be a day that has not passed, such as %s", today.AddDate(0, 0, 90).Format(time.DateOnly))
	case job.dir != "":
		job.Scan.Renewal = renewal
	}
	return nil
}

// readLock takes the lock that --write renews, or else the one among the config's scenarios.
func (job *scanJob) readLock() error {
	s := &job.Settings
	paths := s.Scenarios
	if _, err := os.Lstat(scan.LockPath(job.dir)); err == nil && (job.dir != "" || paths == nil) {
		paths = []string{scan.LockPath(job.dir)}
		job.lockText, _ = os.ReadFile(paths[0]) // loading it says what is wrong
	}
	d, err := scan.FindLock(paths, s.Vars)
	if err != nil {
		return err
	}
	if d == nil {
		d = &scenario.Drill{Name: "scan", Family: "scan", Lock: new(scenario.Lock), At: scenario.Position{File: job.policy}}
	}
	d.Lock.Evasions, d.Lock.NoProvider = d.Lock.Evasions || job.evasions, d.Lock.NoProvider || job.noProvider
	job.Drills, s.Only = []scenario.Drill{*d}, nil
	for _, hole := range job.only {
		s.Only = append(s.Only, d.Name+":"+strings.TrimPrefix(hole, d.Name+":"))
	}
	return nil
}
