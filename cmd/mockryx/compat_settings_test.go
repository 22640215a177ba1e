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
	"time"

	"github.com/spf13/pflag"

	"mockryx/config"
)

var settingField = regexp.MustCompile("(?m)^\t(\\w+) +(\\S+) +`(.*)`$")

// settingSamples has a value for each type of setting: as it is written, and as it is loaded.
var settingSamples = map[string]struct {
	text string
	want any
}{
	"string":            {"sample", "sample"},
	"[]string":          {"sample", []string{"sample"}},
	"map[string]string": {"idryx=agent_id", map[string]string{"idryx": "agent_id"}},
	"bool":              {"true", true},
	"int":               {"7", 7},
	"time.Duration":     {"7s", 7 * time.Second},
	"[]Trigger": {
		"[{service: s, environment: e, profile: p, scenarios: [/a]}, {environment: e, paths: [/b]}]",
		[]config.Trigger{{Service: "s", Environment: "e", Profile: "p", Scenarios: []string{"/a"}}, {Environment: "e", Scenarios: []string{"/b"}}},
	},
	"[]Acceptance": {
		"[{drill: d, cause: late, reason: r, until: 2030-01-31}]",
		[]config.Acceptance{{Drill: "d", Cause: "late", Reason: "r", Until: time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)}},
	},
}

// checkSettings sets each released setting under each of its names, and sees the value arrive.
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
	for _, match := range fields {
		field, sample, tag := match[1], settingSamples[match[2]], reflect.StructTag(match[3])
		key := tag.Get("koanf")
		alias := strings.ReplaceAll(cmp.Or(tag.Get("flag"), key), "-", "_")
		if key == "trace_url" { // the one text whose form is checked on loading
			sample.text = "http://127.0.0.1/${{ run_id }}"
			sample.want = sample.text
		}
		for _, name := range []string{key, alias, strings.ReplaceAll(alias, "_", "-")} {
			agentWrite(t, "mockryx.yaml", name+": "+sample.text)
			wantSetting(t, "the key "+name, field, sample.want)
		}
		if strings.HasPrefix(sample.text, "[") {
			continue // a list of mappings has no variable
		}
		agentWrite(t, "mockryx.yaml", "")
		for _, name := range []string{cmp.Or(tag.Get("env"), key), alias} {
			variable := "MOCKRYX_" + strings.ToUpper(name)
			t.Setenv(variable, sample.text)
			wantSetting(t, variable, field, sample.want)
			t.Setenv(variable, "")
		}
	}

	t.Setenv("MOCKRYX_CONFIG", writeFile(t, "other.yaml", "profiles: {p: {gateway: sample}}"))
	t.Setenv("MOCKRYX_PROFILE", "p")
	wantSetting(t, "MOCKRYX_CONFIG with MOCKRYX_PROFILE", "Gateway", "sample")
}

func wantSetting(t *testing.T, source, field string, want any) {
	t.Helper()
	settings, err := config.Load(new(pflag.FlagSet), "")
	if err != nil {
		t.Errorf("%s is refused: %v", source, err)
		return
	}
	if got := reflect.ValueOf(settings).FieldByName(field); !got.IsValid() || !reflect.DeepEqual(got.Interface(), want) {
		t.Errorf("%s sets %s to %q, want %q", source, field, fmt.Sprint(got), fmt.Sprint(want))
	}
}
