package natsd_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"mockryx/internal/natsd"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, opts natsd.Options) *natsd.Server {
	t.Helper()
	s, err := natsd.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestTokenIsRequiredOfClients(t *testing.T) {
	s := start(t, natsd.Options{Token: "placeholder", SyncAlways: true})
	if nc, err := nats.Connect(s.URL()); err == nil {
		nc.Close()
		t.Error("connected without the token")
	}
	nc, err := nats.Connect(s.URL(), nats.Token("placeholder"))
	if err != nil {
		t.Fatal(err)
	}
	nc.Close()
}

func TestOnlyATemporaryFolderIsRemoved(t *testing.T) {
	kept, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp)
	start(t, natsd.Options{}).Close()
	start(t, natsd.Options{DataDir: kept}).Close()
	for folder, want := range map[string]int{temp: 0, kept: 2} {
		if entries, _ := os.ReadDir(folder); len(entries) != want {
			t.Errorf("%s holds %v", folder, entries)
		}
	}
}

func TestRefusals(t *testing.T) {
	taken := strings.TrimPrefix(start(t, natsd.Options{}).URL(), "nats://")
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	tests := []struct {
		name, want string
		opts       natsd.Options
	}{
		{"every interface", "needs a token", natsd.Options{Listen: "0.0.0.0:0"}},
		{"no host", "needs a token", natsd.Options{Listen: ":0"}},
		{"no port", "missing port", natsd.Options{Listen: "127.0.0.1"}},
		{"taken port", "bind", natsd.Options{Listen: taken}},
		{"data folder is a file", "mkdir", natsd.Options{DataDir: file}},
	}
	for _, tt := range tests {
		s, err := natsd.Start(tt.opts)
		if err == nil {
			s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want %q", tt.name, err, tt.want)
		}
	}
}
