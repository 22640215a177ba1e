// Package dashboard shows the runs that were announced on the bus, and keeps the page up to date.
//
// [New] returns the handler, and [Dashboard.Run] feeds it. The history keeps a summary of each run's view,
// made from its stored report or else from its events. A service's summaries add up to its standing: what is open,
// and since when. The overview, the API and the metrics show those. A run's page renders the view itself.
package dashboard

import (
	"cmp"
	"context"
	"embed"
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"mockryx/bus"
	"mockryx/internal/limiter"
)

//go:embed assets templates
var files embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Options configure a Dashboard.
type Options struct {
	Bus *bus.Conn
	// Agents tells of the stored reports and the deploys that wait.
	Agents Agents
	// Reach is what a command needs to reach the bus, for the lines that an empty page offers.
	Reach Reach
	// Listen is the address that the caller will serve on. Beyond loopback it needs a Token.
	Listen string
	Token  string
	// Hosts are further names by which the dashboard is reached.
	Hosts []string
	Log   *slog.Logger
}

// A Dashboard is an http.Handler for the root of a server.
type Dashboard struct {
	opts     Options
	auth     *auth
	mux      *http.ServeMux
	state    *state
	watchers *limiter.Limiter // a slot for each live page
	readers  *limiter.Limiter // a slot for each stored report in memory
}

// New checks the options. The dashboard shows nothing until Run is called.
func New(opts Options) (*Dashboard, error) {
	auth, err := newAuth(opts)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	d := &Dashboard{
		opts: opts, auth: auth, mux: http.NewServeMux(),
		state:    &state{log: log, history: newHistory(), changed: make(chan struct{}), read: make(chan struct{})},
		watchers: limiter.New(256), readers: limiter.New(4),
	}
	d.mux.Handle("GET /assets/{name}", http.FileServerFS(files))
	for path, page := range map[string]http.HandlerFunc{"/{$}": d.serveOverview, "/run": d.serveRun} {
		d.mux.Handle("GET "+path, auth.require(page, askForToken))
		d.mux.Handle("POST "+path, http.NewCrossOriginProtection().Handler(http.HandlerFunc(auth.signIn)))
	}
	d.mux.Handle("POST /signout", http.NewCrossOriginProtection().Handler(http.HandlerFunc(d.signOut)))
	d.mux.Handle("GET /live", auth.require(d.serveLive, askForBearer))
	d.mux.Handle("GET /api/runs", auth.require(d.serveRuns, askForBearer))
	d.mux.Handle("GET /api/findings", auth.require(d.serveFindings, askForBearer))
	d.mux.Handle("GET /api/holes", auth.require(d.serveHoles, askForBearer))
	d.mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		promhttp.HandlerFor(d.Metrics(r), promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
	return d, nil
}

// Run reads the last checkpoint, and the reports and events since.
// It follows the bus through outages until ctx ends, and then returns nil.
func (d *Dashboard) Run(ctx context.Context) error {
	defer d.state.update(func() { d.state.lost = "the dashboard has stopped reading the bus" })
	poller := &poller{Dashboard: d}
	heard := poller.resume(ctx)
	poller.catchUp(ctx)
	following, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { poller.follow(following) })
	defer running.Wait()
	defer stop()
	return d.opts.Bus.Replay(ctx, heard, d.state)
}

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if !d.auth.knows(r.Host) {
		const refusal = "The dashboard does not answer to this host name. Add it with --dashboard-host."
		http.Error(w, refusal, http.StatusMisdirectedRequest)
		return
	}
	d.mux.ServeHTTP(w, r)
}
