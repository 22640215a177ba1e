package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"mockryx/internal/web"
)

const (
	sessionCookie = "mockryx_session"
	sessionLength = 7 * 24 * time.Hour
)

// A door checks the host name and the token of each request.
type door struct {
	token string
	hosts []string
}

func newDoor(opts Options) (door, error) {
	address, err := web.Address(opts.Listen)
	if err != nil {
		return door{}, err
	}
	if opts.Token == "" && web.BeyondLoopback(address) {
		return door{}, fmt.Errorf("the dashboard listens on %s, beyond loopback, only with a token; set --dashboard-token-file or MOCKRYX_DASHBOARD_TOKEN", address)
	}
	d := door{token: opts.Token, hosts: []string{"localhost", hostName(address)}}
	for _, name := range opts.Hosts {
		if hostName(name) == "" || strings.ContainsAny(name, "/*@ ") {
			return door{}, fmt.Errorf("dashboard host %q is not a name such as drills.example.com", name)
		}
		d.hosts = append(d.hosts, hostName(name))
	}
	return d, nil
}

func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// knows reports whether a Host header is one of ours. Refusing others stops DNS
// rebinding, in which a web page points a name of its own at our address.
func (d door) knows(hostPort string) bool {
	host := hostName(hostPort)
	ip := net.ParseIP(host)
	return slices.Contains(d.hosts, host) || ip.IsLoopback() || ip != nil && d.token != ""
}

func (d door) guard(serve, refuse http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if d.admits(r) {
			serve(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, r)
	}
}

func (d door) admits(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if d.token == "" || strings.EqualFold(scheme, "Bearer") && d.isToken(token) {
		return true
	}
	return slices.ContainsFunc(r.CookiesNamed(sessionCookie), func(c *http.Cookie) bool {
		text, _, _ := strings.Cut(c.Value, ".")
		until, err := strconv.ParseInt(text, 10, 64)
		return err == nil && time.Now().Unix() < until && hmac.Equal([]byte(c.Value), []byte(d.session(until)))
	})
}

func (d door) isToken(text string) bool {
	got, want := sha256.Sum256([]byte(text)), sha256.Sum256([]byte(d.token))
	return hmac.Equal(got[:], want[:])
}

// session is a signed expiry, so the cookie does not hold the token and every replica accepts it.
func (d door) session(until int64) string {
	mac := hmac.New(sha256.New, []byte(d.token))
	fmt.Fprint(mac, sessionCookie, until)
	return fmt.Sprint(until, ".", hex.EncodeToString(mac.Sum(nil)))
}

// signIn checks the sign-in form, which posts to the page that was asked for, and redirects back there.
func (d door) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	if !d.isToken(r.PostFormValue("token")) {
		send(w, render("signin", page{Status: http.StatusUnauthorized, Title: "Sign in", Body: "That is not the dashboard's token."}))
		return
	}
	setSession(w, r, d.session(time.Now().Add(sessionLength).Unix()), int(sessionLength.Seconds()))
	http.Redirect(w, r, r.URL.RequestURI(), http.StatusSeeOther)
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setSession(w, r, "", -1)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func setSession(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: value, MaxAge: seconds, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func askForToken(w http.ResponseWriter, _ *http.Request) {
	send(w, render("signin", page{Status: http.StatusUnauthorized, Title: "Sign in"}))
}

func askForBearer(w http.ResponseWriter, _ *http.Request) {
	send(w, failure(http.StatusUnauthorized, "send the dashboard's token as Authorization: Bearer TOKEN"))
}
