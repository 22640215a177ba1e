package config

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
)

// load reads settings in a folder of its own that holds the given files.
func load(t *testing.T, files, env map[string]string, args ...string) (Settings, error) {
	t.Helper()
	return Load(command(t, files, env, args...), "")
}

// command sets up that folder and the environment, and returns the parsed flags.
func command(t *testing.T, files, env map[string]string, args ...string) *pflag.FlagSet {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		_ = os.Mkdir(filepath.Dir(name), 0o700)
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, s := range settings {
		t.Setenv(s.variable(), "")
	}
	for name, value := range env {
		t.Setenv(name, value)
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	Bind(flags, Selection, Target, Bus, Output, Baseline)
	BindFile(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return flags
}

type m = map[string]string

func TestCallersAndRefusals(t *testing.T) {
	load := func(text string) (Settings, error) {
		return load(t, map[string]string{"mockryx.yaml": text, "a.key": "key-a\n"}, nil)
	}
	s, err := load("callers: {a: {api_key_file: a.key}, b: {api_key: key-b}}\nrefusals: ['No, \"sorry\"', {status: 446}]")
	want := `{reply: {contains: "No, \"sorry\""}} {status: 446}` + "\n"
	if err != nil || s.Callers["a"].APIKey != "key-a" || s.Callers["b"].APIKey != "key-b" || strings.Join(s.Refusals, " ") != want {
		t.Errorf("got %+v and %q: %v", s.Callers, s.Refusals, err)
	}
	for text, want := range map[string]string{
		"callers: {a: {api_key_file: a.key}, b: {api_key: key-a}}": "the same key",
		"callers: {a: {api_key_file: missing.key}}":                "the key of the caller a",
		"callers: {a: {api_key_flie: a.key}}":                      `did you mean "api_key_file"?`,
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "key-a") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestPrecedence(t *testing.T) {
	file := `
gateway: file
mcp_broker: file
agent_id: file
bus: file
vars: {a: file, b.c: 1.00}
watch_events: [logs]
fail_on_skip: yes
headers: {X-Team: red}
accept: [{drill: d, cause: late, reason: r, until: 2027-01-31}]
profiles:
  staging: {gateway: profile, mcp_broker: profile, agent_id: profile}
`
	got, err := load(t, m{"conf/m.yaml": file},
		m{"MOCKRYX_GATEWAY": "env", "MOCKRYX_MCP_BROKER": "env", "MOCKRYX_EVENTS_PATH": "out", "MOCKRYX_ONLY": "a[x=1,y=2], b", "MOCKRYX_TAGS": "t"},
		"--config", "conf/m.yaml", "-p", "staging", "--gateway", "flag", "--mcp-broker", "", "--var", "a=x=y,z", "--require", "dlp,pii")
	if err != nil {
		t.Fatal(err)
	}
	want, _ := load(t, nil, m{"MOCKRYX_TAGS": ""})
	want.Gateway, want.MCPBroker, want.AgentID, want.Bus, want.Events = "flag", "env", "profile", "file", "out"
	want.Dir, want.Chosen = "conf", []string{"--config", "conf/m.yaml", "--profile", "staging"}
	want.Typed = map[string]bool{"gateway": true, "require": true, "vars": true, "vars.a": true}
	want.Vars, want.WatchEvents, want.FailOnSkip = m{"a": "x=y,z", "b.c": "1.00"}, []string{filepath.Join("conf", "logs")}, true
	want.Headers, want.Only, want.Tags, want.Require = []string{"X-Team: red"}, []string{"a[x=1,y=2]", "b"}, []string{"t"}, []string{"dlp", "pii"}
	want.Accept = []Acceptance{{Drill: "d", Cause: "late", Reason: "r", Until: time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)}}
	if diff := cmp.Diff(want, got); diff != "" || got.Parallel != 16 || got.Timeout != 15*time.Second {
		t.Errorf("(-want +got):\n%s\n%+v", diff, got)
	}
}

func TestASecretFromAStrongerSourceReplacesTheFiles(t *testing.T) {
	files := m{defaultFile: "api_key: weak\nclient_key_file: absent\nheaders: {A: weak, B: kept}", "key": "strong", "headers": "a: strong"}
	got, err := load(t, files, m{"MOCKRYX_CLIENT_KEY": "strong"}, "--api-key-file", "key", "--header-file", "headers", "--settle", "0s")
	if err != nil || got.APIKey != "strong" || got.ClientKey != "strong" || strings.Join(got.Headers, ",") != "B: kept,a: strong" || got.Settle != 0 {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestAListFlagReplacesItsVariable(t *testing.T) {
	got, err := load(t, nil, m{"MOCKRYX_WATCH_EVENTS": "a, b"}, "--watch-events", "c,d", "--watch-events", "e")
	if diff := cmp.Diff([]string{"c,d", "e"}, got.WatchEvents); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAVariableMaySwitchOffAndHoldSeveralHeaders(t *testing.T) {
	got, err := load(t, m{defaultFile: "fail_on_skip: true\nvars:\nprofiles: {a: }"}, m{"MOCKRYX_FAIL_ON_SKIP": "off", "MOCKRYX_HEADERS": "A: 1, 2\nB: 3\n"}, "-p", "a")
	if diff := cmp.Diff([]string{"A: 1, 2", "B: 3"}, got.Headers); err != nil || diff != "" || got.FailOnSkip {
		t.Error(err, diff, got.FailOnSkip)
	}
}

func TestAProfileMayBuildOnOthers(t *testing.T) {
	got, err := load(t, m{defaultFile: `
profiles:
  a: &a {gateway: a, bus: a}
  b: &b {gateway: b, bus: b, agent_id: b}
  c: {gateway: c, <<: [*a, *b]}
`}, nil, "-p", "c")
	if err != nil || got.Gateway != "c" || got.Bus != "a" || got.AgentID != "b" {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestAHeaderOfItsOwnReplacesAMergedOne(t *testing.T) {
	got, err := load(t, m{defaultFile: `
profiles:
  a: {headers: &a {Authorization: a, X-Team: a}}
  b: {headers: &b {X-Team: b, X-Zone: b}}
  c: {headers: {<<: [*a, *b], authorization: c}}
`}, nil, "-p", "c")
	slices.Sort(got.Headers)
	if diff := cmp.Diff([]string{"X-Team: a", "X-Zone: b", "authorization: c"}, got.Headers); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestATriggersProfileKeepsItsGateway(t *testing.T) {
	files := m{defaultFile: "profiles: {own: {gateway: staging}, none: {bus: b}}"}
	tests := []struct{ name, profile, variable, want string }{
		{"nothing overrides it", "own", "", "staging"},
		{"the variable agrees", "own", "staging", "staging"},
		{"the profile names none", "none", "other", "other"},
		{"the variable would override it", "own", "other", `profile "own" names its own gateway`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s, err := Load(command(t, files, m{"MOCKRYX_GATEWAY": tt.variable}), tt.profile)
			got := s.Gateway
			if err != nil {
				got = err.Error()
			}
			if !strings.HasPrefix(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestACommandThatSendsNothingNeedsNoSecrets(t *testing.T) {
	command(t, m{defaultFile: "api_key_file: absent\nheader_files: absent"}, nil)
	if _, err := Load(pflag.NewFlagSet("validate", pflag.ContinueOnError), ""); err != nil {
		t.Error(err)
	}
}

func TestLoadFlagsReadsNoFileAndNoVariable(t *testing.T) {
	got, err := LoadFlags(command(t, m{defaultFile: "gateway: file"}, m{"MOCKRYX_API_KEY": "env"}, "--bus", "flag"))
	if err != nil || got.Gateway != "" || got.APIKey != "" || got.Bus != "flag" {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestEverySettingHasAUsableDefaultAndHelp(t *testing.T) {
	for _, s := range settings {
		if text := s.Tag.Get("default"); text != "" {
			if _, err := s.parse(text); err != nil {
				t.Errorf("%s %v", s.key(), err)
			}
		}
		if s.Tag.Get("group") != "" && (&flagValue{setting: s}).Type() == "" {
			t.Errorf("the help of --%s does not name its value", s.flag())
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "parallel: 4\napi_key_file: key\n"
	utf16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	for name, save := range map[string]func(string) string{
		"BOM":                     func(text string) string { return "\ufeff" + text },
		"CRLF":                    func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16":                  utf16,
		"quoted, with separators": strings.NewReplacer("parallel: 4", "---\nparallel: '4'", "file: key\n", "file: key\n---\n").Replace,
	} {
		t.Run(name, func(t *testing.T) {
			got, err := load(t, m{defaultFile: save(clean), "key": save("secret\n")}, nil)
			if err != nil || got.Parallel != 4 || got.APIKey != "secret" {
				t.Errorf("%+v, %v", got, err)
			}
		})
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	file := func(text string) m { return m{defaultFile: text} }
	tests := []struct {
		name       string
		files, env m
		args, want string
	}{
		{"unknown key", file("\ngatway: x"), nil, "", `mockryx.yaml:2:1: unknown key "gatway" in the config` + "\n  2 | gatway: *\n    | ^^^^^^ did you mean \"gateway\"?"},
		{"unknown key in an unused profile", file("profiles: {a: {timout: 1s}}"), nil, "", `did you mean "timeout"?`},
		{"duplicate key", file("bus: a\nbus: b"), nil, "", "duplicate key"},
		{"a key that reads as an alias", file("api_key: *SECRET"), nil, "", "put quotes around"},
		{"tab", file("vars:\n\ta: b"), nil, "", "spaces, not tabs"},
		{"no-break space", file("bus: a\ngateway:\u00a0b\nsave: c"), nil, "", "the file holds a no-break space"},
		{"a list of profiles", file("profiles: [a]"), nil, "", "mockryx.yaml:1:11: profiles must be a mapping"},
		{"a list as a key's value", file("api_key: [SECRET]"), nil, "", "api_key must be text"},
		{"neither true nor false", file("fail_on_skip: maybe"), nil, "", `fail_on_skip must be true or false, not "maybe"`},
		{"negative duration", file("timeout: -1s"), nil, "", "timeout must be a duration above zero"},
		{"second document", file("bus: a\n---\nfail_on_skip: true"), nil, "", "second YAML document"},
		{"no unit", file("timeout: 10"), nil, "", `did you mean "10s"?`},
		{"no unit in a variable", nil, m{"MOCKRYX_SETTLE": "5"}, "", "MOCKRYX_SETTLE is a duration with no unit"},
		{"zero", nil, nil, "--parallel 0", "--parallel must be a whole number above zero"},
		{"unknown profile", file("profiles: {a: {}}"), nil, "-p b", `no profile "b" (it has: a)`},
		{"profile without a file", nil, nil, "-p b", "mockryx.yaml"},
		{"missing file", nil, nil, "--config other.yaml", "other.yaml"},
		{"acceptance for ever", file("accept: [{drill: d, cause: late, reason: r}]"), nil, "", `needs "until"`},
		{"acceptance until no date", file("accept: [{drill: d, cause: late, reason: r, until: 31.01.2027}]"), nil, "", `until must be a date such as 2027-01-31, not "31.01.2027"`},
		{"acceptance of no cause", file("accept: [{drill: d, cause: lat, reason: r, until: 2027-01-01}]"), nil, "", "none of the causes"},
		{"join key", nil, nil, "--correlate idryx=agent", "must be agent_id"},
		{"pair", nil, nil, "--target http://me:SECRET@example.com/?a=b", "NAME=VALUE"},
		{"header", nil, nil, "--header SECRET", "Name: value"},
		{"header without quotes", nil, nil, "--header Authorization: Bearer SECRET", "Name: value"},
		{"missing header file", nil, nil, "--header-file absent", "read the header file: open absent"},
		{"a bare key in a header file", m{"h": "# note\n\nSECRET"}, nil, "--header-file h", `h: line 3 is not written as "Name: value"`},
		{"line break in a key", nil, m{"MOCKRYX_API_KEY": "SECRET\nX-Admin: yes"}, "", "the API key holds a line break"},
		{"missing key file", nil, nil, "--api-key-file absent", "the file of the API key: "},
		{"misspelt variable", nil, m{"MOCKRYX_FAIL_ON_SKIPS": "1"}, "", `did you mean "MOCKRYX_FAIL_ON_SKIP"?`},
		{"a variable named after a flag", nil, m{"MOCKRYX_TAG": "a"}, "", `did you mean "MOCKRYX_TAGS"?`},
		{"the variable of --events", nil, m{"MOCKRYX_EVENTS": "a"}, "", `did you mean "MOCKRYX_EVENTS_PATH"?`},
		{"a key named after a flag", file("var: {a: SECRET}"), nil, "", `did you mean "vars"?`},
		{"dashes in a key", file("mcp-broker-key-file: a"), nil, "", `did you mean "mcp_broker_key_file"?`},
		{"both names of a trigger's drills", file("triggers: [{environment: e, scenarios: a, paths: b}]"), nil, "", "give one"},
		{"an empty trigger", file("triggers: [null]"), nil, "", "must be a mapping"},
		{"a misspelt key of a secret", file("api_kye: SECRET"), nil, "", `did you mean "api_key"?`},
		{"secrets beside the fault", file(`{proxy: "http://me:SECRET@a", headers: ["X-A: b SECRET"], buss: a} # SECRET`), nil, "", `"bus"?`},
		{"no space before a secret", file("callers: {a: {api_key:SECRET}}"), nil, "", "a colon and a space"},
		{"a secret that reads as a tag", file("api_key: !SECRET"), nil, "", "put quotes around"},
		{"a secret in a line that is no YAML", file("bus: a\n  api_key: 'SECRET"), nil, "", "not valid YAML"},
		{"a key twice in an agent's body", file("agents: {a: {body: {k: SECRET, k: b}}}"), nil, "", "a key twice"},
		{"alias cycle", file("vars: &a [*a]"), nil, "", "limit of 64"},
		{"the other ending", m{"mockryx.yml": "gatway: x"}, nil, "", "mockryx.yml:1:1"},
		{"dashboard link", nil, nil, "--dashboard-url https://me:SECRET@example.com", "with no password"},
		{"trace link", file("trace_url: javascript:x"), nil, "", "must start with http"},
		{"key twice", m{"key": "SECRET"}, m{"MOCKRYX_API_KEY": "SECRET"}, "--api-key-file key", "both as a value and as a file"},
		{"one key for two services", nil, m{"MOCKRYX_CLIENT_KEY": "SECRET", "MOCKRYX_MCP_BROKER_KEY": "SECRET"}, "", "must differ"},
		{"empty key file", m{"key": " \n"}, nil, "--client-key-file key", "is empty"},
		{"two keys in a file", m{"key": "SECRET\nSECRET"}, nil, "--client-key-file key", "no whitespace inside"},
		{"folder as key file", nil, nil, "--client-key-file .", "not a regular file"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := load(t, tt.files, tt.env, strings.Fields(tt.args)...)
			if err == nil || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("got %v, want %q and no secret", err, tt.want)
			}
		})
	}
}

func TestAKeyFileMustBePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no mode bits")
	}
	path, link := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "link")
	if err := os.WriteFile(path, []byte("secret\n"), 0o600); err != nil || os.Symlink(path, link) != nil {
		t.Fatal(err)
	}
	if key, err := readKeyFile(link); key != "secret" {
		t.Errorf("through a link: %q, %v", key, err)
	}
	if os.Chown(path, 12345, -1) == nil { // only root can
		if _, err := readKeyFile(path); err == nil {
			t.Error("another user's file was read")
		}
		_ = os.Chown(path, os.Geteuid(), -1)
	}
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := readKeyFile(path); err == nil || !strings.Contains(err.Error(), "chmod 600") {
		t.Errorf("a file that all can read: %v", err)
	}
}

func TestAnUnknownProfileStillSaysWhereToReport(t *testing.T) {
	got, err := load(t, m{"mockryx.yaml": "save: last.json"}, nil, "-p", "stagign")
	if err == nil || filepath.Base(got.Save) != "last.json" {
		t.Errorf("got %q and %v", got.Save, err)
	}
}
