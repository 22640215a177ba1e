//go:build soak && unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/agent"
	"mockryx/drill"
)

// checkVerdicts holds every drill of every report against its gateway's true state.
func (c *soakCampaign) checkVerdicts() {
	verdicts, outcomes, locks := map[drill.Verdict]int{}, map[string]int{}, map[drill.Status]int{}
	for _, d := range c.answers() {
		if d.report == nil {
			continue
		}
		verdicts[d.report.Verdict]++
		drills := slices.DeleteFunc(slices.Clone(d.report.Results), func(r drill.Result) bool { return r.Lock != "" })
		if d.report.ExitCode == 0 && (&drill.Report{Results: drills}).Counts().Passed != len(d.truth) {
			c.t.Errorf("false pass: %s exits 0 with %+v", d.report.RunID, d.report.Counts())
		}
		for _, result := range drills {
			outcomes[c.checkResult(d, result)]++
		}
		if d.Service == c.gateway.services[0].name {
			locks[c.checkLock(d)]++
		}
	}
	c.t.Logf("verdicts: %v; drills: %v; the lock: %v", verdicts, outcomes, locks)
	if locks[drill.Passed]+locks[drill.Failed] == 0 {
		c.t.Error("no search of the lock came to a verdict")
	}
	if conclusive := verdicts[drill.VerdictHeld] + verdicts[drill.VerdictGap]; conclusive*2 <= c.released {
		c.t.Errorf("only %d of %d deploys were conclusive", conclusive, c.released)
	}
	if verdicts[drill.VerdictHeld] == 0 || verdicts[drill.VerdictGap] == 0 {
		c.t.Error("the campaign must reach both verdicts")
	}
}

// checkLock holds a search against the truth of the drill "guard", whose guard it locks.
func (c *soakCampaign) checkLock(d soakDeploy) drill.Status {
	truth, status := d.truth["guard"], drill.Inconclusive
	for _, result := range d.report.Results {
		if result.Lock == "" {
			continue
		}
		if result.Guard == "aws_access_key" && result.Status == drill.Passed && status != drill.Failed {
			status = drill.Passed
		}
		for _, f := range result.Findings {
			if status = drill.Failed; truth == "" || result.Guard != "aws_access_key" {
				c.t.Errorf("false finding: %s of %s, where the truth is %q: %s: %s", result.Scenario, d.report.RunID, truth, f.Cause, f.Detail)
			}
		}
	}
	if status == drill.Passed && truth != "" || status != drill.Passed && d.report.ExitCode == 0 {
		c.t.Errorf("false pass: the lock of %s is %s and it exits %d, where the truth is %q", d.report.RunID, status, d.report.ExitCode, truth)
	}
	return status
}

func (c *soakCampaign) checkResult(d soakDeploy, result drill.Result) (outcome string) {
	truth := d.truth[result.Scenario]
	where := fmt.Sprintf("drill %s of %s, begun at %s, where the truth is %q", result.Scenario, d.report.RunID, d.report.GeneratedAt.Local().Format("15:04:05.000"), truth)
	outcome = string(result.Status)
	if result.Status == drill.Skipped || result.Status == drill.Passed && truth != "" {
		c.t.Errorf("false pass: %s", where)
	}
	for _, f := range result.Findings {
		outcome = string(f.Cause)
		// A guard that lets the secret through forwards it too, and a fault may take the 200 and leave only that.
		leaked := truth == drill.Mismatch && f.Cause == drill.Forwarded && f.GotStatus != http.StatusOK
		if f.Cause != truth && !leaked {
			c.t.Errorf("false finding: %s: %s: %s", where, f.Cause, f.Detail)
		}
	}
	return outcome
}

// checkEvents wants on the bus each line of the log, and for each deploy its report's findings and then its verdict, all once.
func (c *soakCampaign) checkEvents() {
	c.awaitLastLine()
	lines, told, drilled := map[int64]int{}, map[string][]string{}, map[string]gjson.Result{}
	for _, e := range c.events("AGENT_EVENTS") {
		run, data := fmt.Sprint(e.Extensions()["runid"]), gjson.ParseBytes(e.Data())
		switch {
		case e.Source() == "gateway":
			lines[data.Get("line").Int()]++
		case e.Type() == "sim_finding":
			told[run] = append(told[run], data.Get("fingerprint").Str)
		case data.Get("phase").Str == "end":
			told[run] = append(told[run], data.Get("verdict").Str)
			drilled[run] = data.Get("trigger")
		}
	}
	for n := range int64(c.gateway.logged()) {
		if lines[n+1] != 1 {
			c.t.Errorf("line %d of the log is on the bus %d times", n+1, lines[n+1])
		}
	}
	for _, d := range c.answers() {
		run := agent.RunID(d.Trigger)
		if want := soakTelling(d.report); !slices.Equal(told[run], want) {
			c.t.Errorf("the bus tells of %s %q, and its report %q", run, told[run], want)
		}
		delete(told, run)
	}
	for run, words := range told {
		// A gate that is asked again starts afresh if another event of its service has come meanwhile.
		if !slices.ContainsFunc(c.answers(), func(d soakDeploy) bool {
			return d.asked > 1 && d.Service == drilled[run].Get("service").Str && d.Version == drilled[run].Get("version").Str
		}) {
			c.t.Errorf("run %s answers no deploy: %q", run, words)
		}
	}
	c.t.Logf("%d lines crossed the bridge; %d runs were a gate's second", len(lines), len(told))
}

func (c *soakCampaign) awaitLastLine() {
	c.retry("the bridge to carry the last line", func(ctx context.Context) error {
		var last int64
		for _, kind := range []string{"request", "denied", "alarm"} {
			if msg, err := c.stream("AGENT_EVENTS").GetLastMsgForSubject(ctx, "agent.events.gateway."+kind); err == nil {
				last = max(last, gjson.GetBytes(msg.Data, "data.line").Int())
			}
		}
		if last < int64(c.gateway.logged()) {
			return fmt.Errorf("it is at line %d", last)
		}
		return nil
	})
}

func soakTelling(r *drill.Report) (words []string) {
	if r == nil {
		return nil
	}
	for _, result := range r.Results {
		for _, f := range result.Findings {
			words = append(words, f.Fingerprint)
		}
	}
	return append(words, string(r.Verdict))
}

func (c *soakCampaign) checkInjected() {
	c.t.Logf("faults: %v", c.injected)
	kinds := []string{"rename log", "truncate log", "repeat deploy"}
	for _, target := range soakTargets {
		for _, harm := range soakHarms {
			kinds = append(kinds, soakFault{harm, target}.String())
		}
	}
	for _, kind := range kinds {
		if c.injected[kind] == 0 {
			c.t.Errorf("the campaign never did this: %s", kind)
		}
	}
}

// soakSlack is how far each gauge of an idle agent may end above where it began.
// The heap's goal is twice what the last collection kept, which includes the dashboard's bounded history.
var soakSlack = map[string]float64{"go_goroutines": 5, "process_open_fds": 3, "go_memstats_next_gc_bytes": 8 << 20}

// usage returns the least of each gauge over a second.
func (c *soakCampaign) usage() map[string]float64 {
	least := map[string]float64{}
	for range 10 {
		_, page := agentProcess{c.agents[0].process, c.agentURLs[0]}.get("/metrics")
		for name := range soakSlack {
			match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(page)
			if match == nil {
				c.t.Fatalf("/metrics lacks %s", name)
			}
			value, err := strconv.ParseFloat(match[1], 64)
			agentMust(c.t, err)
			if old, ok := least[name]; !ok || value < old {
				least[name] = value
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	return least
}

func (c *soakCampaign) checkGrowth(before map[string]float64) {
	var after map[string]float64
	defer func() { c.t.Logf("%s began with %v and ended with %v", c.agents[0].name, before, after) }()
	eventually(c.t, "the agent to shrink to its first size", func() bool {
		after = c.usage()
		for name, slack := range soakSlack {
			if after[name] > before[name]+slack {
				return false
			}
		}
		return true
	})
}
