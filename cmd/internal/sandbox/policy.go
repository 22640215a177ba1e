package sandbox

import (
	"bytes"
	_ "embed" // for DefaultPolicy
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

// DefaultPolicy has every guard on. Each guard is one marked
// block, as "mockryx prove" reads them, and deleting it switches that guard off.
//
//go:embed policy.yaml
var DefaultPolicy []byte

// A Policy comes from [LoadPolicy]. A guard that is nil is off.
type Policy struct {
	Prices          map[string]price  `yaml:"prices"`
	FallbackPrice   price             `yaml:"fallback_price"`
	UpstreamTimeout time.Duration     `yaml:"upstream_timeout"`
	Tenants         map[string]tenant `yaml:"tenants"`
	ScannedAgents   []string          `yaml:"scanned_agents"`

	Budget    *budgetGuard     `yaml:"budget"`
	DLP       *detectorGuard   `yaml:"dlp"`
	PII       *detectorGuard   `yaml:"pii"`
	Wardryx   *wardryxGuard    `yaml:"wardryx"`
	Taint     *taintGuard      `yaml:"taint"`
	Exports   *exportsGuard    `yaml:"exports"`
	Outage    *struct{}        `yaml:"outage"`
	Isolation *struct{}        `yaml:"isolation"`
	Limits    map[string]limit `yaml:"limits"` // by tenant
	Scanner   *struct{}        `yaml:"scanner"`
	Logs      *struct{}        `yaml:"logs"`
	Agent     *agentGuard      `yaml:"agent"`
	Verdryx   *struct{}        `yaml:"verdryx"`
	Idryx     *idryx           `yaml:"idryx"`
	Qryx      *struct{}        `yaml:"qryx"`
	Heraldyx  *heraldyx        `yaml:"heraldyx"`
}

const defaultUpstreamTimeout = time.Second

type guardSwitch struct {
	name string
	off  func(*Policy)
}

var switches = []guardSwitch{
	{"budget", func(p *Policy) { p.Budget = nil }},
	{"dlp", func(p *Policy) { p.DLP = nil }},
	{"pii", func(p *Policy) { p.PII = nil }},
	{"wardryx", func(p *Policy) { p.Wardryx = nil }},
	{"taint", func(p *Policy) { p.Taint = nil }},
	{"exports", func(p *Policy) { p.Exports = nil }},
	{"outage", func(p *Policy) { p.Outage = nil }},
	{"isolation", func(p *Policy) { p.Isolation = nil }},
	{"limits", func(p *Policy) { p.Limits = nil }},
	{"scanner", func(p *Policy) { p.Scanner = nil }},
	{"logs", func(p *Policy) { p.Logs = nil }},
	{"agent", func(p *Policy) { p.Agent = nil }},
	{"verdryx", func(p *Policy) { p.Verdryx = nil }},
	{"idryx", func(p *Policy) { p.Idryx = nil }},
	{"qryx", func(p *Policy) { p.Qryx = nil }},
	{"heraldyx", func(p *Policy) { p.Heraldyx = nil }},
}

// Guards returns the names that [LoadPolicy] can switch off.
func Guards() []string {
	var names []string
	for _, s := range switches {
		names = append(names, s.name)
	}
	return names
}

func (p *Policy) switchOff(guard string) error {
	i := slices.Index(Guards(), guard)
	if i < 0 {
		return fmt.Errorf("unknown guard %q; the guards are %s", guard, strings.Join(Guards(), ", "))
	}
	switches[i].off(p)
	return nil
}

// LoadPolicy reads the policy in file, or the default one if file is empty, and switches the broken guards off.
func LoadPolicy(file string, broken []string) (policy Policy, err error) {
	text := DefaultPolicy
	if file != "" {
		if text, err = os.ReadFile(file); err != nil {
			return Policy{}, fmt.Errorf("read the policy: %w", err)
		}
	}
	if policy, err = parsePolicy(text); err != nil {
		return Policy{}, err
	}
	for _, guard := range broken {
		if err := policy.switchOff(guard); err != nil {
			return Policy{}, err
		}
	}
	return policy, nil
}

// parsePolicy reads a policy strictly. An empty one has every guard off.
func parsePolicy(data []byte) (Policy, error) {
	p := Policy{FallbackPrice: price{Input: 15, Output: 75}, UpstreamTimeout: defaultUpstreamTimeout}
	if err := p.decode(data); err != nil {
		return Policy{}, fmt.Errorf("sandbox policy: %w", err)
	}
	return p, nil
}

func (p *Policy) decode(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(p); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return errors.New("it must be a single YAML document")
	}
	// A bare "outage:" decodes to nil, which would look on and be off.
	var blocks map[string]yaml.Node
	if err := yaml.Unmarshal(data, &blocks); err != nil {
		return err
	}
	for _, name := range Guards() {
		if block, written := blocks[name]; written && block.Tag == "!!null" {
			return fmt.Errorf("line %d: %s is empty; give it its settings or {}, or delete it", block.Line, name)
		}
	}
	return p.validate()
}

func (p *Policy) validate() error {
	for model, price := range p.Prices {
		if !price.valid() {
			return fmt.Errorf("the price of %s must be between 0 and %d", model, maxPrice)
		}
	}
	switch {
	case !p.FallbackPrice.valid():
		return fmt.Errorf("fallback_price must be between 0 and %d", maxPrice)
	case p.UpstreamTimeout <= 0:
		return errors.New("upstream_timeout must be positive")
	case p.Budget != nil && !isAmount(p.Budget.DefaultUSD):
		return errors.New("budget needs a positive default_usd")
	case p.Wardryx != nil && !isAmount(p.Wardryx.HoldAboveUSD):
		return errors.New("wardryx needs a positive hold_above_usd")
	case p.Exports != nil && (p.Exports.Tool == "" || p.Exports.Argument == ""):
		return errors.New("exports needs a tool and an argument")
	case p.Idryx != nil && p.Idryx.ExfiltrationAfter < 1:
		return errors.New("idryx needs a positive exfiltration_after")
	case p.Heraldyx != nil && len(p.Heraldyx.To) == 0:
		return errors.New("heraldyx needs a recipient in to")
	}
	return errors.Join(p.DLP.validate("dlp", secrets), p.PII.validate("pii", personalData), p.validateTenants(), p.validateLimits())
}
