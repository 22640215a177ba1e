package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/internal/prose"
	"mockryx/internal/wait"
)

const maxRemoteReport = 256 << 20

// A Remote is an agent that is reached over HTTP. It follows no redirect and uses no proxy.
type Remote struct {
	deploys   *url.URL
	token     string
	transport *http.Transport
}

// NewRemote takes the address of the agent's --http listener.
func NewRemote(address, token string) (*Remote, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil:
		return nil, errors.New("--url must start with http:// or https://, and hold no user or password")
	case token == "":
		return nil, errors.New("--url needs --gate-token-file or MOCKRYX_GATE_TOKEN")
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api/deploys") + "/api/deploys"
	return &Remote{u, token, &http.Transport{DisableKeepAlives: true, ForceAttemptHTTP2: true}}, nil
}

// Announce returns the id of the run that will answer a deploy, once the bus has stored that.
func (r *Remote) Announce(ctx context.Context, t drill.Trigger) (runID string, err error) {
	data, err := deployData(t)
	if err != nil {
		return "", err
	}
	status, body, err := r.call(ctx, http.MethodPost, r.deploys, data)
	if err != nil {
		return "", err
	}
	var got receipt
	if status != http.StatusAccepted || json.Unmarshal(body, &got) != nil || !runIDForm.MatchString(got.RunID) {
		return "", r.unexpected(status, body)
	}
	return got.RunID, nil
}

// Await returns the report of a run. It rides out a restart of the agent.
func (r *Remote) Await(ctx context.Context, runID string, limit time.Duration) (*drill.Report, error) {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	trouble := "the agent is still busy"
	for {
		status, body, err := r.call(waiting, http.MethodGet, r.deploys.JoinPath(runID), nil)
		switch {
		case status == http.StatusOK && err == nil:
			if result, err := report.Read(bytes.NewReader(body)); err == nil && result.RunID == runID {
				return result, nil
			}
			return nil, fmt.Errorf("%s did not answer with the report of run %s", r.deploys.Host, runID)
		case status == http.StatusAccepted:
			trouble = cmp.Or(prose.Clip(text(gjson.ParseBytes(body), "progress"), 100, "?"), "the agent is still busy")
		case err != nil && waiting.Err() == nil:
			trouble = err.Error()
		case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
			trouble = r.unexpected(status, body).Error()
		case err == nil:
			return nil, r.unexpected(status, body)
		}
		if !wait.For(waiting, retryPause) {
			return nil, gaveUp(ctx, runID, limit, trouble+"; its report would be "+runID)
		}
	}
}

func (r *Remote) call(ctx context.Context, method string, to *url.URL, data []byte) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*pollWait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(data))
	if err != nil {
		return 0, nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + r.token}, "Content-Type": {"application/json"}, "User-Agent": {"mockryx"}}
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return 0, nil, fmt.Errorf("reach the agent at %s: %w", to.Host, err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxRemoteReport))
	return response.StatusCode, body, err
}

func (r *Remote) unexpected(status int, body []byte) error {
	reason := text(gjson.ParseBytes(body), "error")
	if reason == "" || strings.Contains(reason, r.token) && len(r.token) >= 8 {
		reason = "is that the --http address of \"mockryx serve\"?"
	}
	return fmt.Errorf("%s answered %d: %s", r.deploys.Host, status, prose.Clip(reason, 1000, "?"))
}
