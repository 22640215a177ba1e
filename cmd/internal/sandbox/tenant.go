package sandbox

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A tenant is a caller that the policy knows by its key.
type tenant struct {
	Key string `yaml:"key"`
	// MaskEmails has the pii guard mask e-mail addresses and restore them, in place of refusing.
	MaskEmails bool `yaml:"mask_emails"`
}

// TenantKeys returns each tenant's key, by its name.
func (p *Policy) TenantKeys() map[string]string {
	keys := map[string]string{}
	for name, t := range p.Tenants {
		keys[name] = t.Key
	}
	return keys
}

// tenantOf is empty for a caller that the policy does not list.
func (p *Policy) tenantOf(c *call) string {
	_, bearer, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	for _, key := range []string{c.Header.Get("X-Api-Key"), bearer} {
		for name, t := range p.Tenants {
			if t.Key == key {
				return name
			}
		}
	}
	return ""
}

func (p *Policy) validateTenants() error {
	taken := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(p.Tenants)) {
		key := p.Tenants[name].Key
		if name == "" || key == "" || taken[key] {
			return fmt.Errorf("tenant %q needs a name and a key of its own", name)
		}
		taken[key] = true
	}
	return nil
}
