//go:build soak && unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/agent"
	"mockryx/config"
	"mockryx/drill"
)

// soakWays are how the services' pipelines ask, in turn.
var soakWays = []string{"bus", "flagger", "bus", "argo"}

// A soakDeploy is a deploy, the state that it left its gateway in, and the answer that its pipeline got.
type soakDeploy struct {
	drill.Trigger
	way    string
	asked  int // how often its gate was
	truth  soakTruth
	report *drill.Report
}

// startPipelines deploys as pipelines do: a gateway stays as it is until the verdict has come.
// So a deploy has one truth, however late or often it is drilled.
func (c *soakCampaign) startPipelines() {
	ctx := c.t.Context()
	conn, err := bus.Connect(ctx, bus.Options{URL: c.url, Replicas: 3})
	agentMust(c.t, err)
	var running sync.WaitGroup
	c.t.Cleanup(func() { running.Wait(); conn.Close() })
	for i, service := range c.gateway.services {
		running.Go(func() {
			for n := 0; ; n++ {
				// Every third version is a rollback, which must not get the verdict that it had before.
				d := soakDeploy{Trigger: agent.NewDeploy(service.name, "staging", fmt.Sprint(n-n%3/2*2)), way: soakWays[i%len(soakWays)]}
				select {
				case d.truth = <-c.pending:
				case <-ctx.Done():
					return
				}
				service.truth.Store(&d.truth)
				c.roll(ctx, conn, d, n)
			}
		})
	}
}

func (c *soakCampaign) roll(ctx context.Context, conn *bus.Conn, d soakDeploy, replica int) {
	var err error
	if d.way == "bus" {
		d.report, err = soakAskBus(ctx, conn, d.Trigger)
	} else {
		d.report, err = c.askGates(ctx, &d, replica)
	}
	if err != nil {
		c.t.Errorf("version %s of %s, by %s: %v", d.Version, d.Service, d.way, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered = append(c.answered, d)
}

func soakAskBus(ctx context.Context, conn *bus.Conn, t drill.Trigger) (*drill.Report, error) {
	settings := config.Settings{DeployStream: "DEPLOY_EVENTS", DeploySubject: "deploy.events"}
	for ctx.Err() == nil && agent.Announce(ctx, conn, settings, t) != nil {
		time.Sleep(100 * time.Millisecond)
	}
	return agent.Await(ctx, conn, settings, t, 3*patience)
}

// askGates asks the replicas in turn until one has a verdict, and holds that against the run's report.
// It gives d the identity that the gate chose.
func (c *soakCampaign) askGates(ctx context.Context, d *soakDeploy, replica int) (*drill.Report, error) {
	body := plainDeploy(d.Service, d.Environment, d.Version)
	if d.way == "flagger" {
		body, d.Namespace = flaggerHook(d.Service, d.Version), "llm"
	}
	var answer gateAnswer
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		url := c.agentURLs[(replica+d.asked)%len(c.agentURLs)] + "/gate/" + d.way
		answer = askGate(ctx, http.MethodPost, url, body, "Authorization", "Bearer "+gateToken, "Connection", "close")
		d.asked++
		if answer.status != 0 && answer.status != http.StatusServiceUnavailable {
			break
		}
	}
	if answer.field("run_id") == "" {
		return nil, fmt.Errorf("the gate answered %+v", answer)
	}
	remote, err := agent.NewRemote(c.agentURLs[0], gateToken)
	if err != nil {
		return nil, err
	}
	report, err := remote.Await(ctx, answer.field("run_id"), 3*patience)
	if err != nil {
		return nil, err
	}
	status := http.StatusOK
	if d.way == "flagger" && report.ExitCode != 0 {
		status = http.StatusPreconditionFailed
	}
	d.Source, d.ID = report.Trigger.Source, report.Trigger.ID
	if answer.status != status || answer.field("exit_code") != fmt.Sprint(report.ExitCode) || report.Trigger != d.Trigger {
		return report, fmt.Errorf("the gate answered %+v for a run of %+v that exits %d", answer, report.Trigger, report.ExitCode)
	}
	return report, nil
}

// checkPipelines makes sure that the campaign did what it is for.
func (c *soakCampaign) checkPipelines() {
	ways, again := map[string]int{}, 0
	for _, d := range c.answers() {
		ways[d.way]++
		if d.asked > 1 {
			again++
		}
	}
	abreast := c.gateway.mostAbreast()
	c.t.Logf("asked by: %v, and %d gates more than once; one agent called up to %d gateways at once", ways, again, abreast)
	if ways["bus"] == 0 || ways["flagger"] == 0 || ways["argo"] == 0 || abreast < 2 {
		c.t.Error("the campaign must ask in every way, and have deploys side by side")
	}
}
