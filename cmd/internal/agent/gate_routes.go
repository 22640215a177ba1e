package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/drill"
	"mockryx/internal/web"
)

type (
	receipt struct {
		RunID    string `json:"run_id"`
		Progress string `json:"progress,omitempty"`
	}
	gateVerdict struct {
		Verdict  drill.Verdict `json:"verdict"`
		ExitCode int           `json:"exit_code"`
		RunID    string        `json:"run_id"`
		Drill    string        `json:"drill,omitempty"` // the first that stands in the way, for the controller's log
		Errors   []string      `json:"errors,omitempty"`
	}
)

func verdictOf(r *drill.Report) gateVerdict {
	v := gateVerdict{Verdict: r.Verdict, ExitCode: r.ExitCode, RunID: r.RunID, Errors: r.Errors}
	for i := range r.Results {
		alone := drill.Report{Results: r.Results[i : i+1]}
		alone.Conclude()
		if r.ExitCode != 0 && alone.ExitCode == r.ExitCode {
			v.Drill = r.Results[i].Scenario
			break
		}
	}
	return v
}

// deployOf checks the names that a request gives under these keys, and its namespace if it has one.
func (g *gateServer) deployOf(r *http.Request, body []byte, keys ...string) (drill.Trigger, error) {
	var names [3]string
	for i, key := range keys {
		names[i] = text(gjson.ParseBytes(body), key)
		if names[i] == "" {
			return drill.Trigger{}, refusal{http.StatusBadRequest, "the request needs a text at " + key}
		}
	}
	t := NewDeploy(names[0], names[1], names[2])
	t.Namespace = text(gjson.ParseBytes(body), "namespace")
	if err := checkNames(t); err != nil {
		return t, refusal{http.StatusBadRequest, err.Error()}
	}
	err := g.checkTaken(context.WithoutCancel(r.Context()), t)
	if errors.Is(err, errNoTrigger) {
		err = refusal{http.StatusUnprocessableEntity, err.Error()}
	}
	return t, err
}

func (g *gateServer) plainDeploy(r *http.Request, body []byte) (drill.Trigger, error) {
	if err := g.admit(web.Bearer(r)); err != nil {
		return drill.Trigger{}, err
	}
	return g.deployOf(r, body, "service", "environment", "version")
}

func (g *gateServer) announce(r *http.Request, body []byte) (reply, error) {
	t, err := g.plainDeploy(r, body)
	if err == nil {
		err = Announce(context.WithoutCancel(r.Context()), g.session.Bus, g.settings, t)
	}
	return reply{http.StatusAccepted, receipt{RunID: RunID(t)}}, err
}

func (g *gateServer) report(r *http.Request, _ []byte) (reply, error) {
	runID := r.PathValue("run")
	if err := g.admit(web.Bearer(r)); err != nil {
		return reply{}, err
	}
	if !runIDForm.MatchString(runID) || !strings.HasPrefix(runID, "mockryx-") {
		return reply{}, refusal{http.StatusNotFound, "that is not a run id"}
	}
	result, err := g.await(r, runID, pollWait)
	switch {
	case errors.Is(err, errUnanswered) && g.serving.Err() == nil:
		return reply{http.StatusAccepted, receipt{runID, howFar(r.Context(), g.leases, runID)}}, nil
	case errors.Is(err, ErrNoReport), errors.Is(err, errUnreadable):
		return reply{}, refusal{http.StatusGone, err.Error()}
	}
	return reply{http.StatusOK, result}, err
}

func (g *gateServer) argo(r *http.Request, body []byte) (reply, error) {
	t, err := g.plainDeploy(r, body)
	if err != nil {
		return reply{}, err
	}
	result, err := g.decide(r, t)
	if err != nil {
		return reply{}, err
	}
	return reply{http.StatusOK, verdictOf(result)}, nil
}

func (g *gateServer) flagger(r *http.Request, body []byte) (reply, error) {
	hook := gjson.ParseBytes(body)
	if err := g.admit(text(hook, "metadata.token"), web.Bearer(r)); err != nil {
		return reply{}, err
	}
	// A confirm-rollout hook is sent before the new revision runs, with the checksum of the old one.
	if phase := text(hook, "phase"); phase != "" && phase != "Progressing" {
		return reply{}, refusal{http.StatusUnprocessableEntity, "the canary is not in the phase Progressing, so its checksum may not be what runs; use a pre-rollout hook"}
	}
	t, err := g.deployOf(r, body, "name", "metadata.environment", "checksum")
	if err != nil {
		return reply{}, err
	}
	result, err := g.decide(r, t)
	if err != nil {
		return reply{}, err
	}
	// Flagger shows the body of a 4xx, and drops that of a 5xx.
	answer := reply{http.StatusPreconditionFailed, verdictOf(result)}
	if result.ExitCode == 0 {
		answer.status = http.StatusOK
	}
	return answer, nil
}

// decide returns the report that answers a gate. The deploy is announced also if the caller hangs up.
func (g *gateServer) decide(r *http.Request, t drill.Trigger) (*drill.Report, error) {
	runID, err := g.gateRun(context.WithoutCancel(r.Context()), t, time.Now())
	if err != nil {
		return nil, err
	}
	result, err := g.await(r, runID, gateWait)
	if errors.Is(err, errUnanswered) {
		progress := cmp.Or(howFar(r.Context(), g.leases, runID), "no drill is under way")
		return nil, fmt.Errorf("%w: %s; ask again", err, progress)
	}
	if err == nil && result.ExitCode == 0 && r.Context().Err() == nil {
		// A guard may be removed with no new version, so whoever asks from now on gets new drills.
		err = g.archive.set(r.Context(), handedOut, runID)
	}
	return result, err
}

func (g *gateServer) await(r *http.Request, runID string, limit time.Duration) (*drill.Report, error) {
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	defer cancel()
	defer context.AfterFunc(g.serving, cancel)()
	result, err := g.archive.await(ctx, runID, nil)
	if errors.Is(err, errUnanswered) && g.serving.Err() != nil {
		// The last run of an agent that is shutting down has only just ended.
		last, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if result, _ := g.archive.answer(last, runID); result != nil {
			return result, nil
		}
	}
	return result, err
}
