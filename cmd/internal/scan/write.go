package scan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"mockryx/config"
	"mockryx/drill/scenario"
	"mockryx/internal/safefile"
)

// LockPath is where a folder that was written has its lock.
func LockPath(dir string) string { return filepath.Join(dir, "scenarios", "scan.yaml") }

// FindLock returns the lock among the drills at paths, or nil.
func FindLock(paths []string, vars map[string]string) (*scenario.Drill, error) {
	drills, err := scenario.Load(paths, vars)
	if err != nil {
		return nil, err
	}
	switch locks := slices.DeleteFunc(drills, func(d scenario.Drill) bool { return d.Lock == nil }); len(locks) {
	case 0:
		return nil, nil
	case 1:
		return &locks[0], nil
	default:
		return nil, fmt.Errorf("%s and %s are both locks, and a scan takes one", locks[0].At, locks[1].At)
	}
}

// Write leaves a lock in dir, and a config for it if there is none. Each file is replaced whole or not at all.
// before is the lock's file as it was when the search began.
func Write(dir string, before []byte, next *scenario.Lock, from config.Settings) error {
	path, old := LockPath(dir), new(scenario.Lock)
	text, err := os.ReadFile(path)
	if !bytes.Equal(text, before) {
		return fmt.Errorf("%s was changed during the scan; scan again", path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(newLockFile)
	} else if old, err = lockIn(path, text, from.Vars); err != nil {
		return err
	}
	if text, err = rewrite(text, old, next); err != nil {
		return err
	}
	// A file that leans on anchors may not survive the loss of an entry.
	if again, err := lockIn(path, text, from.Vars); err != nil || !sameLock(again, next) {
		return fmt.Errorf("%s would not read back as it was meant; write out its anchors and aliases: %w", path, cmp.Or(err, errors.New("it differs")))
	}
	if err := writeShared(path, text); err != nil {
		return err
	}
	path = filepath.Join(dir, "mockryx.yaml")
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if text, err = configFor(dir, from); err != nil {
		return err
	}
	return writeShared(path, text)
}

func lockIn(path string, text []byte, vars map[string]string) (*scenario.Lock, error) {
	drills, err := scenario.Parse(path, text, vars)
	if at := slices.IndexFunc(drills, func(d scenario.Drill) bool { return d.Lock != nil }); at >= 0 {
		return drills[at].Lock, nil
	}
	return nil, cmp.Or(err, fmt.Errorf("%s holds no lock; give that file another name", path))
}

func sameLock(a, b *scenario.Lock) bool {
	return reflect.DeepEqual(a.Guards, b.Guards) && len(a.Models) == len(b.Models) && reflect.DeepEqual(a.Accept, b.Accept)
}

// writeShared is for a file that holds no secret, and is read by others. One that is there keeps its mode.
func writeShared(path string, text []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := cmp.Or(safefile.Prepare(path), safefile.Write(path, text)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.Chmod(path, mode)
}

// written is the config beside a lock. It holds no secret: keys and headers come from their files or variables again.
type written struct {
	Scenarios      []string                 `yaml:"scenarios,flow"`
	Gateway        string                   `yaml:"gateway,omitempty"`
	Routes         map[string]string        `yaml:"routes,omitempty"`
	ProviderListen string                   `yaml:"provider_listen,omitempty"`
	APIKeyFile     string                   `yaml:"api_key_file,omitempty"`
	ClientKeyFile  string                   `yaml:"client_key_file,omitempty"`
	HeaderFiles    []string                 `yaml:"header_files,omitempty"`
	Callers        map[string]writtenCaller `yaml:"callers,omitempty"`
	GatewayCA      string                   `yaml:"gateway_ca,omitempty"`
	GatewayCert    string                   `yaml:"gateway_cert,omitempty"`
	GatewayKey     string                   `yaml:"gateway_key,omitempty"`
	Proxy          string                   `yaml:"proxy,omitempty"`
	AgentID        string                   `yaml:"agent_id,omitempty"`
	Rate           string                   `yaml:"rate,omitempty"`
	Parallel       int                      `yaml:"parallel"`
	Timeout        time.Duration            `yaml:"timeout"`
	Settle         time.Duration            `yaml:"settle"`
	WatchLogs      []string                 `yaml:"watch_logs,omitempty"`
	LogWait        time.Duration            `yaml:"log_wait"`
	NoPromptLog    bool                     `yaml:"no_prompt_log,omitempty"`
	Refusals       []yaml.Node              `yaml:"refusals,omitempty"`
}

type writtenCaller struct {
	APIKeyFile string `yaml:"api_key_file"`
}

// configFor returns a config in dir by which run and serve give the scan's verdicts.
func configFor(dir string, from config.Settings) ([]byte, error) {
	w := written{
		Scenarios: []string{"scenarios"}, Routes: from.Routes, Callers: map[string]writtenCaller{},
		Gateway: withoutSecrets(from.Gateway), ProviderListen: from.ProviderListen, Proxy: withoutSecrets(from.Proxy), AgentID: from.AgentID,
		APIKeyFile: seenFrom(dir, from.APIKeyFile), ClientKeyFile: seenFrom(dir, from.ClientKeyFile),
		GatewayCA: seenFrom(dir, from.GatewayCA), GatewayCert: seenFrom(dir, from.GatewayCert), GatewayKey: seenFrom(dir, from.GatewayKey),
		Parallel: from.Parallel, Timeout: from.Timeout, Settle: from.Settle, LogWait: from.LogWait, NoPromptLog: from.NoPromptLog,
	}
	for _, path := range from.HeaderFiles {
		if path := seenFrom(dir, path); path != "" {
			w.HeaderFiles = append(w.HeaderFiles, path)
		}
	}
	for name, caller := range from.Callers {
		if path := seenFrom(dir, caller.APIKeyFile); path != "" {
			w.Callers[name] = writtenCaller{path}
		}
	}
	for _, path := range from.WatchLogs {
		w.WatchLogs = append(w.WatchLogs, seenFrom(dir, path))
	}
	if from.Rate > 0 {
		w.Rate = fmt.Sprintf("%g/m", from.Rate*60)
	}
	for _, text := range from.Refusals {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return nil, err
		}
		w.Refusals = append(w.Refusals, *document.Content[0])
	}
	text, err := yaml.Marshal(w)
	return append([]byte("# Written once by mockryx scan. It holds no key.\n"), text...), err
}

// seenFrom returns a path as the config in dir must give it. It is relative if both lie under the working directory, so that they can be committed together.
func seenFrom(dir, path string) string {
	if path == "" || safefile.IsPipe(path) { // a pipe is gone by the next run
		return ""
	}
	inProject := func(name string) (relative string, ok bool) {
		here, _ := filepath.Abs(".") // without it, nothing is relative to it
		whole, _ := filepath.Abs(name)
		relative, _ = filepath.Rel(here, whole)
		return relative, filepath.IsLocal(relative)
	}
	from, dirIsLocal := inProject(dir)
	to, pathIsLocal := inProject(path)
	if relative, err := filepath.Rel(from, to); err == nil && dirIsLocal && pathIsLocal {
		return filepath.ToSlash(relative)
	}
	whole, _ := filepath.Abs(path)
	return cmp.Or(whole, path)
}

func withoutSecrets(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
