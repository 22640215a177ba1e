package agent

import (
	"maps"
	"sync"

	"mockryx/config"
)

// A keyring follows a route's keys and headers, which are rotated without a reload.
type keyring struct {
	read func() (config.Settings, error)

	mu   sync.Mutex
	last config.Settings
}

// withFreshKeys returns the settings with their keys and headers read again or, beside an error, as they were last read.
func (r *Route) withFreshKeys() (config.Settings, error) {
	if r.keys == nil {
		return r.Settings, nil
	}
	r.keys.mu.Lock()
	defer r.keys.mu.Unlock()
	s := &r.keys.last
	now, err := r.keys.read()
	// If the config has been pointed elsewhere since, its keys are not for this gateway.
	if err == nil && now.Gateway == s.Gateway && now.MCPBroker == s.MCPBroker {
		s.APIKey, s.ClientKey, s.MCPBrokerKey, s.Headers, s.Callers = now.APIKey, now.ClientKey, now.MCPBrokerKey, now.Headers, now.Callers
	}
	s.Agents = maps.Clone(s.Agents) // runs in progress have the old map
	for name, old := range s.Agents {
		if fresh := now.Agents[name]; err == nil && fresh.URL == old.URL {
			old.APIKey = fresh.APIKey
			s.Agents[name] = old
		}
	}
	return *s, err
}
