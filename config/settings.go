// Package config reads the operator's settings.
//
// [Settings] is the one list of them: its tags give each setting's key, flag,
// variable and help. [Bind] adds the flags to a command, and [Load] merges flag
// over variable over profile over file over default.
package config

import "time"

// A Group is the settings that some commands share.
type Group string

// The groups.
const (
	Selection Group = "selection" // which drills
	Target    Group = "target"    // where they go, and how they are judged
	Bus       Group = "bus"
	Output    Group = "output"
	Baseline  Group = "baseline"
	Dashboard Group = "dashboard"
	Deploys   Group = "deploys" // where deploy events travel
	Agent     Group = "agent"
)

// Settings is everything that an operator can set. A setting's flag is its key
// with dashes, and its variable is MOCKRYX_ and its key in capitals, unless a
// tag says otherwise. One with no group has no flag. A path in the config file
// is relative to that file.
type Settings struct {
	Scenarios []string          `koanf:"scenarios" path:"true"`
	Vars      map[string]string `koanf:"vars" flag:"var" group:"selection" help:"set a scenario variable, as NAME=VALUE"`
	Tags      []string          `koanf:"tags" flag:"tag" group:"selection" split:"true" help:"run only the drills with this TAG"`
	Only      []string          `koanf:"only" group:"selection" help:"run only the drills whose name fits GLOB (* is the only wildcard)"`
	Skip      []string          `koanf:"skip" group:"selection" help:"leave out the drills whose name fits GLOB"`

	Gateway          string                   `koanf:"gateway" group:"target" help:"base URL of the gateway to drill"`
	APIKey           string                   `koanf:"api_key" group:"target" help:"KEY to send as x-api-key; prefer --api-key-file"`
	APIKeyFile       string                   `koanf:"api_key_file" group:"target" path:"true" help:"FILE that holds the API key"`
	ClientKey        string                   `koanf:"client_key"`
	ClientKeyFile    string                   `koanf:"client_key_file" group:"target" path:"true" help:"FILE that holds the gateway's x-fuse-key"`
	MCPBroker        string                   `koanf:"mcp_broker" group:"target" help:"URL of the MCP broker, for mcp steps"`
	MCPBrokerKey     string                   `koanf:"mcp_broker_key"`
	MCPBrokerKeyFile string                   `koanf:"mcp_broker_key_file" group:"target" path:"true" help:"FILE that holds the broker's x-fuse-key"`
	Headers          []string                 `koanf:"headers" flag:"header" group:"target" help:"HEADER to send to the gateway, as 'Name: value'"`
	HeaderFiles      []string                 `koanf:"header_files" flag:"header-file" group:"target" path:"true" help:"FILE of such headers, one a line"`
	Routes           map[string]string        `koanf:"routes" env:"-"` // the paths of the APIs that the gateway serves elsewhere
	Callers          map[string]Caller        `koanf:"callers"`
	Agents           map[string]AgentEndpoint `koanf:"agents"`
	Commands         map[string]string        `koanf:"commands" env:"-"` // for command steps
	Targets          map[string]string        `koanf:"targets" flag:"target" group:"target" help:"address for http steps, as NAME=URL"`
	AgentID          string                   `koanf:"agent_id" group:"target" help:"agent ID to use in every step"`
	Parallel         int                      `koanf:"parallel" group:"target" default:"16" help:"let N drills send at once"`
	Timeout          time.Duration            `koanf:"timeout" group:"target" default:"15s" help:"DURATION that one call may take"`
	Rate             float64                  `koanf:"rate" group:"target" help:"send the gateway at most RATE calls, as N/s or N/m"`
	GatewayCA        string                   `koanf:"gateway_ca" group:"target" path:"true" help:"FILE of a further CA to trust for the gateway"`
	GatewayCert      string                   `koanf:"gateway_cert" group:"target" path:"true" help:"client certificate FILE for the gateway"`
	GatewayKey       string                   `koanf:"gateway_key" group:"target" path:"true" help:"FILE of that certificate's key"`
	Proxy            string                   `koanf:"proxy" group:"target" help:"URL of a proxy to send the drills through"`
	WatchEvents      []string                 `koanf:"watch_events" group:"target" path:"true" help:"PATH of an NDJSON log, or a folder of them, to hear reactions in"`
	WatchLogs        []string                 `koanf:"watch_logs" flag:"watch-log" group:"target" path:"true" help:"text FILE that the gateway logs to, for expect.logs"`
	LogWait          time.Duration            `koanf:"log_wait" group:"target" default:"6s" help:"DURATION to wait for a late log line or span"`
	NoPromptLog      bool                     `koanf:"no_prompt_log" group:"target" help:"the gateway is meant to log no prompts, so an access line shows that its log is live"`
	Correlate        map[string]string        `koanf:"correlate" group:"target" help:"join a source's events by agent id, as SOURCE=agent_id"`
	Events           string                   `koanf:"events" env:"EVENTS_PATH" group:"target" path:"true" help:"append our own events to this NDJSON FILE"`
	DashboardURL     string                   `koanf:"dashboard_url" group:"target" help:"URL of the dashboard, which the closing sim_run links to"`
	ProviderListen   string                   `koanf:"provider_listen" group:"target" help:"run the fake provider on ADDR"`
	Settle           time.Duration            `koanf:"settle" group:"target" default:"3s" zero:"true" help:"DURATION after the last hostile call to wait for a late one at the provider"`
	FailOnSkip       bool                     `koanf:"fail_on_skip" group:"target" help:"make every skip a finding"`
	Require          []string                 `koanf:"require" group:"target" split:"true" help:"make a skip of this FEATURE a finding"`
	Refusals         []string                 `koanf:"refusals" flag:"refusal" group:"target" help:"take a reply that contains TEXT for a refusal"` // each a YAML mapping of matchers
	Accept           []Acceptance             `koanf:"accept"`
	Retired          []string                 `koanf:"retired" env:"-"` // patterns of the names of drills that are gone on purpose
	LeftOut          []string                 `koanf:"left_out"`        // what the scan that wrote this config could not drill

	Baseline string `koanf:"baseline" group:"baseline" path:"true" help:"compare with the earlier report in FILE"`

	Bus             string        `koanf:"bus" group:"bus" help:"URL of the NATS server"`
	BusCreds        string        `koanf:"bus_creds" group:"bus" path:"true" help:"NATS credentials FILE"`
	BusNKey         string        `koanf:"bus_nkey" group:"bus" path:"true" help:"NATS nkey seed FILE"`
	BusToken        string        `koanf:"bus_token"`
	BusTokenFile    string        `koanf:"bus_token_file" group:"bus" path:"true" help:"FILE that holds the NATS token"`
	BusCA           string        `koanf:"bus_ca" group:"bus" path:"true" help:"FILE of the CA that signed the NATS server's certificate"`
	BusCert         string        `koanf:"bus_cert" group:"bus" path:"true" help:"client certificate FILE for NATS"`
	BusKey          string        `koanf:"bus_key" group:"bus" path:"true" help:"FILE of that certificate's key"`
	BusDomain       string        `koanf:"bus_domain" group:"bus" help:"NAME of the JetStream domain, as behind a leaf node"`
	EventStream     string        `koanf:"event_stream" group:"bus" default:"AGENT_EVENTS" help:"NAME of the event stream, if it has to be created"`
	EventSubject    string        `koanf:"event_subject" group:"bus" default:"agent.events" help:"PREFIX of the event subjects"`
	StreamMaxAge    time.Duration `koanf:"stream_max_age" group:"bus" default:"168h" help:"DURATION that a stream we create keeps its events"`
	StreamMaxBytes  int64         `koanf:"stream_max_bytes" group:"bus" help:"SIZE, such as 512MiB, of each stream and bucket that we create"`
	StreamReplicas  int           `koanf:"stream_replicas" group:"bus" default:"1" help:"keep N copies of a stream that we create"`
	ProviderSubject string        `koanf:"provider_subject" group:"bus" default:"mockryx.provider" help:"SUBJECT on which the fake provider answers"`

	DeployStream  string `koanf:"deploy_stream" group:"deploys" default:"DEPLOY_EVENTS" help:"NAME of the deploy stream, if it has to be created"`
	DeploySubject string `koanf:"deploy_subject" group:"deploys" default:"deploy.events" help:"PREFIX of the deploy subjects"`
	GateToken     string `koanf:"gate_token"`
	GateTokenFile string `koanf:"gate_token_file" group:"deploys" path:"true" help:"FILE that holds the token with which deploys are announced over HTTP"`

	Environments []string      `koanf:"environments" flag:"environment" group:"agent" split:"true" help:"drill the deploys whose environment fits GLOB"`
	Triggers     []Trigger     `koanf:"triggers"`
	Deploys      int           `koanf:"deploys" group:"agent" default:"8" help:"drill N deploys at once"`
	VersionFrom  VersionSource `koanf:"version_from" group:"agent" help:"none: check no version, as a deploy is announced only after its rollout has finished"`
	ReadyPath    string        `koanf:"ready_path" group:"agent" help:"PATH, under the gateway's prefix, that gives a 2xx once it is ready"`
	GatewayWait  time.Duration `koanf:"gateway_wait" group:"agent" default:"30s" help:"DURATION to wait for the gateway to answer before drilling it anyway"`
	DrainTimeout time.Duration `koanf:"drain_timeout" group:"agent" default:"25s" help:"DURATION that a run may go on after SIGTERM"`
	Retention    time.Duration `koanf:"retention" group:"agent" default:"720h" help:"DURATION to keep reports; a service's latest is always kept"`
	Consumer     string        `koanf:"consumer" group:"agent" help:"NAME of the durable consumer (default: derived from the triggers)"`
	HTTP         string        `koanf:"http" group:"agent" help:"serve /healthz, /readyz, /metrics, the gate and the dashboard on ADDR"`
	BusListen    string        `koanf:"bus_listen" group:"agent" default:"127.0.0.1:4222" help:"ADDR of the embedded bus, which runs without --bus"`
	DataDir      string        `koanf:"data_dir" group:"agent" path:"true" default:"mockryx-data" help:"DIR in which the embedded bus keeps its data"`

	Format   string   `koanf:"format" group:"output" default:"human" help:"FORMAT of the report on stdout: human, json, junit, sarif, markdown or html"`
	Save     string   `koanf:"save" group:"output" path:"true" help:"write the JSON report to FILE"`
	Reports  []string `koanf:"reports" flag:"report" group:"output" path:"true" help:"write a report to FILE, by its ending: .json .xml .sarif .md .html"`
	TraceURL string   `koanf:"trace_url"`

	DashboardToken     string   `koanf:"dashboard_token"`
	DashboardTokenFile string   `koanf:"dashboard_token_file" group:"dashboard" path:"true" help:"FILE that holds the token which opens the dashboard; needed beyond loopback"`
	DashboardHosts     []string `koanf:"dashboard_hosts" flag:"dashboard-host" group:"dashboard" split:"true" help:"host NAME by which the dashboard is reached"`

	// These are no settings, but say where the settings came from.
	Typed       map[string]bool `koanf:"-"` // the keys that flags gave, and "vars.NAME" for each --var
	Chosen      []string        `koanf:"-"` // the flags that would choose the same config file and profile
	Dir         string          `koanf:"-"` // the config file's, in which its commands run
	ConfigPaths []string        `koanf:"-"` // every path of drills in the config file, in any profile or trigger
}

// A Caller is a further key of the gateway's, for drills about one caller and another.
type Caller struct {
	APIKey     string `koanf:"api_key"`
	APIKeyFile string `koanf:"api_key_file" path:"true"`
}

// A VersionSource says where the gateway reports its version: at Path, in a header or in the body.
type VersionSource struct {
	Path   string `koanf:"path"`
	Header string `koanf:"header"`
	Body   string `koanf:"body"` // a path into its JSON, or "." for all of its text

	None bool `koanf:"-"` // the operator vouches that a deploy is announced only after its rollout
}

// An AgentEndpoint says how to talk to an agent that is drilled. Reply, Trace and Conversation are paths in its answer.
type AgentEndpoint struct {
	URL          string `koanf:"url"`
	Command      string `koanf:"command"`
	Body         string `koanf:"body" form:"json"`
	Reply        string `koanf:"reply"`
	Trace        string `koanf:"trace"`
	Conversation string `koanf:"conversation"`
	APIKey       string `koanf:"api_key"`
	APIKeyFile   string `koanf:"api_key_file" path:"true"`
}

// A Trigger says how to drill the deploys that fit its globs. An empty Service fits all.
type Trigger struct {
	Service     string   `koanf:"service"`
	Namespace   string   `koanf:"namespace"`
	Environment string   `koanf:"environment" required:"true"`
	Profile     string   `koanf:"profile"`
	Scenarios   []string `koanf:"scenarios" alias:"paths" path:"true"`
}

// An Acceptance keeps a known gap out of the verdict until the end of a day, in UTC.
type Acceptance struct {
	Drill  string    `koanf:"drill" required:"true"`
	Cause  string    `koanf:"cause" required:"true"`
	Reason string    `koanf:"reason" required:"true"`
	Until  time.Time `koanf:"until" required:"true"`
	Step   string    `koanf:"step"`
}
