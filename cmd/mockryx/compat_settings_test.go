//go:build compat && unix

package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"mockryx/config"
)

var settingField = regexp.MustCompile("(?m)^\t\\w+ +(\\S+) +`(.*)`")

// settingSamples has a value for each type of setting, or for its key: as it is written, and words that it prints once loaded.
var settingSamples = map[string]struct{ text, want string }{
	"string":            {"sample", "sample"},
	"[]string":          {"sample", "[sample]"},
	"map[string]string": {"idryx=agent_id", "map[idryx:agent_id]"},
	"bool":              {"true", "true"},
	"int":               {"7", "7"},
	"time.Duration":     {"7s", "7s"},

	"rate":             {"420/m", "7"},
	"stream_max_bytes": {"7MiB", "7340032"},
	"ready_path":       {"/ready", "/ready"},
	"refusals":         {"sample", "contains sample"},
	"trace_url":        {"http://127.0.0.1/${{ run_id }}", "http://127.0.0.1/${{ run_id }}"},
	"version_from":     {"{path: /v, header: h}", "Path:/v Header:h"},
	"callers":          {"{a: {api_key: k}, b: {api_key_file: /f}}", "APIKey:k APIKeyFile:/f"},
	"agents": {
		`{a: {url: "http://127.0.0.1/a", body: {q: "${{ message }}"}, reply: r, trace: t, conversation: c, api_key: k}, ` +
			`b: {url: "http://127.0.0.1/b", api_key_file: /f}}`,
		"URL:http://127.0.0.1/a message Reply:r Trace:t Conversation:c APIKey:k APIKeyFile:/f",
	},
	"triggers": {
		"[{service: s, environment: e, profile: p, scenarios: [/a]}, {environment: e, paths: [/b]}]",
		"Service:s Environment:e Profile:p Scenarios:[/a] Scenarios:[/b]",
	},
	"accept": {"[{drill: d, step: s, cause: late, reason: r, until: 2030-01-31}]", "Drill:d Step:s Cause:late Reason:r Until:2030-01-31"},
}

// checkSettings sets each released setting by its key and by its variable, and sees the value arrive.
// That it loads would not be enough: an unknown variable is ignored.
func (old release) checkSettings(t *testing.T) {
	_, source, _ := strings.Cut(readFile(t, filepath.Join(old.source, "config", "settings.go")), "type Settings struct {")
	source, _, _ = strings.Cut(source, "\n}")
	fields := settingField.FindAllStringSubmatch(source, -1)
	if len(fields) == 0 || len(fields) != strings.Count(source, "koanf:") {
		t.Fatalf("cannot read every released setting in:\n%s", source)
	}
	// The default file, in the working folder, so that relative paths stay as they are written.
	t.Chdir(t.TempDir())
	t.Setenv("MOCKRYX_SETTLE", "") // TestMain sets it, and it would beat the key
	t.Setenv("MOCKRYX_VERSION_FROM", "")
	for _, match := range fields {
		tag := reflect.StructTag(match[2])
		key := tag.Get("koanf")
		sample := cmp.Or(settingSamples[key], settingSamples[match[1]])
		if sample.want == "" {
			t.Fatalf("%s has no sample", key)
		}
		agentWrite(t, "mockryx.yaml", key+": "+sample.text)
		wantSetting(t, "the key "+key, key, sample.want)
		if strings.ContainsAny(sample.text[:1], "[{") {
			continue // mappings have no variable
		}
		agentWrite(t, "mockryx.yaml", "")
		variable := "MOCKRYX_" + strings.ToUpper(cmp.Or(tag.Get("env"), key))
		t.Setenv(variable, sample.text)
		wantSetting(t, variable, key, sample.want)
		t.Setenv(variable, "")
	}

	t.Setenv("MOCKRYX_CONFIG", writeFile(t, "other.yaml", "profiles: {p: {gateway: sample}}"))
	t.Setenv("MOCKRYX_PROFILE", "p")
	wantSetting(t, "MOCKRYX_CONFIG with MOCKRYX_PROFILE", "gateway", "sample")
}

func wantSetting(t *testing.T, source, key, want string) {
	t.Helper()
	settings, err := config.Load(new(pflag.FlagSet), "")
	if err != nil {
		t.Logf("%s: %v", source, err)
		wantSame(t, source, "read", "refused")
		return
	}
	got := ""
	for _, field := range reflect.VisibleFields(reflect.TypeOf(settings)) {
		if field.Tag.Get("koanf") == key {
			got = fmt.Sprintf("%+v", reflect.ValueOf(settings).FieldByIndex(field.Index))
		}
	}
	for word := range strings.FieldsSeq(want) {
		if !strings.Contains(got, word) {
			t.Errorf("%s sets %s to %q, which lacks %q", source, key, got, word)
		}
	}
}
