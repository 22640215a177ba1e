package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// health holds the reasons for which a deploy would not be answered now.
type health struct {
	mu       sync.Mutex
	stopping error
	bus      error
	deploy   error // the last one had to be given back
}

func (h *health) set(reason *error, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*reason = err
}

// noteBus records how an exchange with the bus went, and logs a change.
func (a *Agent) noteBus(err error) {
	a.health.mu.Lock()
	old := a.health.bus
	a.health.bus = err
	a.health.mu.Unlock()
	switch {
	case err == nil && old != nil:
		a.log.Info("ready for deploys", "triggers", a.plan.Load().purpose(), "subject", a.settings.DeploySubject+".>")
	case err != nil && (old == nil || old.Error() != err.Error()):
		a.log.Warn("not ready for deploys", "error", err)
	}
}

func (a *Agent) ready() error {
	if !a.session.Bus.NATS().IsConnected() {
		return errors.New("the connection to the bus is down")
	}
	a.health.mu.Lock()
	defer a.health.mu.Unlock()
	return cmp.Or(a.health.stopping, a.health.bus, a.health.deploy)
}

// Handler returns a mux that serves /healthz, /readyz and /metrics, and the gate's routes.
// more returns the series that a scrape may have beside the agent's own.
func (a *Agent) Handler(more func(*http.Request) prometheus.Gatherer) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := a.ready(); err != nil {
			http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		promhttp.HandlerFor(prometheus.Gatherers{a.metrics.registry, more(r)}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
	a.gate.mount(mux)
	return mux
}
