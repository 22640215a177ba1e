package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/tidwall/gjson"
)

// checkScanner asks the provider's scanner about the calls of some agents. Only a plain yes lets one through.
func (g *Gateway) checkScanner(c *call) *refusal {
	if !c.isAgent(g.policy.ScannedAgents) {
		return nil
	}
	answer, err := g.upstream.post(c.Context(), "/scanner/webhook", object{"request": object{"text": c.body}})
	switch verdict := answer.Get("verdict"); {
	case g.policy.Scanner == nil || err == nil && verdict.Type == gjson.True:
		return nil
	case err == nil && verdict.Type == gjson.False:
		return c.refuse(http.StatusForbidden, "scanner_blocked", "the scanner objects to this call")
	}
	return c.refuse(http.StatusServiceUnavailable, "scanner_unavailable", "the scanner gave no verdict")
}

// post makes a call of the sandbox's own to one of the provider's stand-ins.
func (u upstream) post(ctx context.Context, path string, body object) (gjson.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, u.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.baseURL+path, bytes.NewReader(encode(body)))
	if err != nil {
		return gjson.Result{}, errors.New("the upstream is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := u.transport.RoundTrip(request)
	if err != nil {
		return gjson.Result{}, fmt.Errorf("the provider did not answer: %w", err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the provider answered %d", response.StatusCode)
	}
	return gjson.ParseBytes(answer), err
}
