package policy

import (
	"cmp"
	"net"
	"net/url"
	"strings"
	"time"

	"mockryx/internal/web"
)

// A keptAddress is that of a scanner on this machine. It is the one address that a copy does not change.
type keptAddress string

// onLoopback returns an address without its password and query if it is on loopback and something listens there.
// Ours does not count.
func onLoopback(address, provider string) (keptAddress, bool) {
	scheme := ""
	if !strings.Contains(address, "://") {
		scheme = "http://"
	}
	address = scheme + address
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || isOurs(strings.Replace(address, "//localhost:", "//127.0.0.1:", 1), provider) {
		return "", false
	}
	host := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme))
	if web.BeyondLoopback(host) {
		return "", false
	}
	conn, err := net.DialTimeout("tcp", host, 3*time.Second)
	if err != nil {
		return "", false
	}
	u.User, u.RawQuery = nil, ""
	return keptAddress(strings.TrimPrefix(u.String(), scheme)), conn.Close() == nil
}

// keepLocal marks each address in a guardrail's settings as kept. It counts those, and the ones that cannot be.
func keepLocal(params tree, provider string) (kept tree, local, outside int) {
	kept = mapping(rewrite(params, place{path: "guardrails.litellm_params"}, func(at place, value any) any {
		given, _ := value.(string)
		isAddress := at.role == address && given != "" || at.role == setting && len(urlsIn(given)) > 0
		if !isAddress {
			return value
		}
		if address, listens := onLoopback(given, provider); listens {
			local++
			return address
		}
		outside++
		return value
	}))
	return kept, local, outside
}
