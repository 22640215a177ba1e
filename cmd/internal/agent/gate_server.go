package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/internal/decode"
	"mockryx/internal/web"
)

const (
	maxGateRequest = 64 << 10
	gateReadTime   = 10 * time.Second
	// gateWait is how long a gate waits for a run. It may then be asked again.
	gateWait = 10 * time.Minute
	// pollWait is how long a question for a report waits, which is less than proxies allow.
	pollWait = 20 * time.Second
)

// A reply is the answer to one request. It repeats nothing of the request.
type reply struct {
	status int
	body   any
}

type problem struct {
	Error string `json:"error"`
}

// A refusal is an error with a status of its own.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

// A gateServer is the agent's side of the gate's routes.
type gateServer struct {
	*Agent
	serving  context.Context // ends once the agent drills no more
	stop     context.CancelFunc
	requests sync.RWMutex // read-held by each request that waits

	mu       sync.Mutex
	token    string
	tokenAge time.Time
}

func newGateServer(a *Agent) *gateServer {
	g := &gateServer{Agent: a, token: a.settings.GateToken, tokenAge: time.Now()}
	g.serving, g.stop = context.WithCancel(context.Background())
	return g
}

// close returns once the waiting requests have their answers.
func (g *gateServer) close() {
	g.stop()
	g.requests.Lock()
	defer g.requests.Unlock()
}

// mount takes all of /gate/, since a controller may take any page that answers a slip for a pass.
func (g *gateServer) mount(mux *http.ServeMux) {
	for pattern, handle := range map[string]func(*http.Request, []byte) (reply, error){
		"POST /api/deploys":      g.announce,
		"GET /api/deploys/{run}": g.report,
		"POST /gate/flagger":     g.flagger,
		"POST /gate/argo":        g.argo,
		"/gate/":                 noSuchGate,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, err := g.read(w, r)
			if err != nil {
				send(w, reply{}, err)
				return
			}
			g.requests.RLock()
			defer g.requests.RUnlock()
			answer, err := handle(r, body)
			send(w, answer, err)
		})
	}
}

func noSuchGate(*http.Request, []byte) (reply, error) { //nolint:unparam // it has the form of every route
	return reply{}, refusal{http.StatusNotFound, "the gates are POST /gate/flagger and POST /gate/argo"}
}

func (g *gateServer) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if g.settings.GateToken == "" {
		return nil, refusal{http.StatusNotFound, "the gate is off: start serve with --gate-token-file or MOCKRYX_GATE_TOKEN"}
	}
	if r.Method != http.MethodPost {
		return nil, nil
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, refusal{http.StatusUnsupportedMediaType, "send JSON, with Content-Type: application/json"}
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(gateReadTime)) // our server supports it
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxGateRequest))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refusal{http.StatusRequestEntityTooLarge, "the request is larger than the limit of 64 KiB"}
	} else if err != nil {
		return nil, refusal{http.StatusBadRequest, fmt.Sprintf("the request did not arrive whole within %s", gateReadTime)}
	}
	_ = control.SetReadDeadline(time.Time{})
	body = decode.Text(body)
	if !json.Valid(body) || !gjson.ParseBytes(body).IsObject() {
		return nil, refusal{http.StatusBadRequest, "the request is not a JSON object"}
	}
	return body, nil
}

// send always writes a status, as net/http would make it 200 otherwise.
func send(w http.ResponseWriter, answer reply, err error) {
	if err != nil {
		answer = reply{http.StatusServiceUnavailable, problem{err.Error()}}
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		answer.status = refused.status
	}
	if answer.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	body, _ := json.Marshal(answer.body) // ours, or a report that was read from JSON
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.Header().Set("Cache-Control", "no-store")
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(pollWait))
	w.WriteHeader(answer.status)
	_, _ = w.Write(append(body, '\n')) // the caller may have hung up
	_ = control.Flush()                // the listener may be about to close
}

// admit takes any one of the tokens that a request offers.
func (g *gateServer) admit(offered ...string) error {
	want := g.currentToken()
	for _, token := range offered {
		if token != "" && web.SameToken(token, want) {
			return nil
		}
	}
	return refusal{http.StatusUnauthorized, "the gate token is missing or wrong"}
}

// currentToken follows a token that is rotated. While its file cannot be read, the last one stays.
func (g *gateServer) currentToken() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if load := g.plan.Load().load; load != nil && time.Since(g.tokenAge) > time.Second {
		if now, err := load(""); err == nil || now.GateToken != "" && now.GateToken != g.token {
			g.token = now.GateToken
		}
		g.tokenAge = time.Now()
	}
	return g.token
}
