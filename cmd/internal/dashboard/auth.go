package dashboard

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"mockryx/internal/web"
)

const (
	sessionCookie = "mockryx_session"
	sessionLength = 7 * 24 * time.Hour
)

// auth checks the host name and the token of each request.
type auth struct {
	token     string
	hosts     []string
	signedOut sync.Map // by session id
}

func newAuth(opts Options) (*auth, error) {
	address, err := web.Address(opts.Listen)
	if err != nil {
		return nil, err
	}
	if opts.Token == "" && web.BeyondLoopback(address) {
		return nil, fmt.Errorf("the dashboard listens on %s, beyond loopback, only with a token; "+
			"set --dashboard-token-file or MOCKRYX_DASHBOARD_TOKEN", address)
	}
	a := &auth{token: opts.Token, hosts: []string{"localhost", hostName(address)}}
	for _, name := range opts.Hosts {
		if hostName(name) == "" || strings.ContainsAny(name, "/*@ ") {
			return nil, fmt.Errorf("dashboard host %q is not a name such as drills.example.com", name)
		}
		a.hosts = append(a.hosts, hostName(name))
	}
	return a, nil
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// knows reports whether a Host header is one of ours. Refusing others stops DNS
// rebinding, in which a web page points a name of its own at our address.
func (a *auth) knows(hostPort string) bool {
	host := hostName(hostPort)
	ip := net.ParseIP(host)
	return slices.Contains(a.hosts, host) || ip.IsLoopback() || ip != nil && a.token != ""
}

func (a *auth) require(serve, refuse http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if a.admits(r) {
			serve(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, r)
	}
}

func (a *auth) admits(r *http.Request) bool {
	return a.token == "" || web.SameToken(web.Bearer(r), a.token) || a.session(r) != ""
}

// cookie signs a session's id and expiry, so it does not hold the token and every replica accepts it.
func (a *auth) cookie(id string, until int64) string {
	text := fmt.Sprintf("%s.%d", id, until)
	mac := hmac.New(sha256.New, []byte(a.token))
	fmt.Fprint(mac, sessionCookie, text)
	return fmt.Sprintf("%s.%x", text, mac.Sum(nil))
}

// session returns the id of the request's session, or nothing if it has none that still counts.
func (a *auth) session(r *http.Request) string {
	for _, c := range r.CookiesNamed(sessionCookie) {
		id, rest, _ := strings.Cut(c.Value, ".")
		expiry, _, _ := strings.Cut(rest, ".")
		until, _ := strconv.ParseInt(expiry, 10, 64) // what is no number has expired
		_, ended := a.signedOut.Load(id)
		if !ended && time.Now().Unix() < until && hmac.Equal([]byte(c.Value), []byte(a.cookie(id, until))) {
			return id
		}
	}
	return ""
}

// signIn checks the sign-in form, which posts to the page that was asked for, and redirects back there.
func (a *auth) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	if !web.SameToken(strings.TrimSpace(r.PostFormValue("token")), a.token) { // the settings have trimmed theirs
		send(w, signInPage(http.StatusUnauthorized, "That is not the dashboard's token."))
		return
	}
	setCookie(w, r, a.cookie(rand.Text(), time.Now().Add(sessionLength).Unix()), int(sessionLength.Seconds()))
	http.Redirect(w, r, r.URL.RequestURI(), http.StatusSeeOther)
}

// signOut also records the session on the bus, for the other replicas and for the next start.
func (d *Dashboard) signOut(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, "", -1)
	if id := d.auth.session(r); id != "" && d.auth.token != "" {
		d.auth.signedOut.Store(id, true)
		if err := d.opts.Agents.SignOut(r.Context(), id); err != nil {
			http.Error(w, "This browser is signed out, but the bus did not record it, so a copy of its cookie would "+
				"work on another replica or after a restart: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: value, MaxAge: seconds, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func signInPage(status int, refusal string) answer {
	return render("signin", page{Status: status, Title: "Sign in", Body: refusal})
}

func askForToken(w http.ResponseWriter, _ *http.Request) {
	send(w, signInPage(http.StatusUnauthorized, ""))
}

func askForBearer(w http.ResponseWriter, _ *http.Request) {
	send(w, failure(http.StatusUnauthorized, "send the dashboard's token as Authorization: Bearer TOKEN"))
}
