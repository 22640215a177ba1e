package agent

import (
	"errors"
	"testing"

	"mockryx/config"
)

func TestKeysAreReadAgainOnlyForTheSameGateway(t *testing.T) {
	for _, tt := range []struct {
		now  config.Settings
		err  error
		want string
	}{
		{config.Settings{Gateway: "a", APIKey: "new"}, nil, "new"},
		{config.Settings{Gateway: "b", APIKey: "new"}, nil, "old"},
		{config.Settings{Gateway: "a"}, errors.New("the file is gone"), "old"},
	} {
		route := Route{keys: &keyring{last: config.Settings{Gateway: "a", APIKey: "old"}, read: func() (config.Settings, error) { return tt.now, tt.err }}}
		if s, err := route.withFreshKeys(); s.APIKey != tt.want || s.Gateway != "a" || !errors.Is(err, tt.err) {
			t.Errorf("%+v: got %q for %q, and %v", tt.now, s.APIKey, s.Gateway, err)
		}
	}
}

func TestAnAgentsKeyIsReadAgainOnlyForTheSameAddress(t *testing.T) {
	at := func(url, key string) config.Settings {
		return config.Settings{Agents: map[string]config.AgentEndpoint{"support": {URL: url, APIKey: key}}}
	}
	for url, want := range map[string]string{"a": "new", "b": "old"} {
		route := Route{keys: &keyring{last: at("a", "old"), read: func() (config.Settings, error) { return at(url, "new"), nil }}}
		if s, _ := route.withFreshKeys(); s.Agents["support"].APIKey != want || s.Agents["support"].URL != "a" {
			t.Errorf("with the url %s: got %+v", url, s.Agents)
		}
	}
}
