package dashboard

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const testToken = "example-token-0123456789"

func TestListeningBeyondLoopbackNeedsAToken(t *testing.T) {
	for listen, loopback := range map[string]bool{
		"": true, ":4180": true, "localhost:4180": true, "[::1]:4180": true,
		"0.0.0.0:4180": false, "[::]:4180": false, "192.0.2.1:4180": false, "drills.example.com:4180": false,
	} {
		_, err := New(Options{Listen: listen})
		same(t, listen+" without a token", err == nil, loopback)
		_, err = New(Options{Listen: listen, Token: testToken})
		must(t, err)
	}
	if _, err := New(Options{Hosts: []string{"https://example.com"}}); err == nil {
		t.Error("a URL was taken for a host name")
	}
}

func TestHostIsChecked(t *testing.T) {
	open := serve(t, Options{Hosts: []string{"Drills.example.com"}})
	locked := serve(t, Options{Listen: "0.0.0.0:4180", Token: testToken})
	for host, known := range map[string][2]bool{
		"localhost:9000": {true, true}, "[::1]:4180": {true, true}, "drills.example.com:443": {true, false},
		"192.0.2.1:4180": {false, true}, "example.com": {false, false}, "localhost.example.com": {false, false},
	} {
		for i, b := range []*board{open, locked} {
			got := b.get("/", "Host", host, "Authorization", "Bearer "+testToken)
			same(t, host+" is answered", got.status == http.StatusOK, known[i])
			same(t, "content policy", got.header.Get("Content-Security-Policy"), contentPolicy)
		}
	}
}

func TestTokenGuardsAllData(t *testing.T) {
	r := deploy("payments", "v1", "dlp:failed")
	b := serve(t, Options{Token: testToken})
	b.feed(whole(r)...)
	b.state.CaughtUp()
	tomorrow := time.Now().Add(24 * time.Hour).Unix()
	refused := [][]string{
		{},
		{"Authorization", "Bearer " + testToken + "x"},
		{"Authorization", "Bearer"},
		{"Cookie", sessionCookie + "=" + b.auth.cookie("id", time.Now().Unix()-1)},
		{"Cookie", sessionCookie + "=" + (&auth{token: "an earlier token"}).cookie("id", tomorrow)},
	}
	for _, path := range []string{"/", "/run?id=" + r.RunID, "/api/runs", "/api/findings", "/api/holes", "/live", "/?token=" + testToken} {
		for _, headers := range refused {
			if got := b.get(path, headers...); got.status != http.StatusUnauthorized || strings.Contains(got.body, "payments") {
				t.Errorf("GET %s with %q gave %d", path, headers, got.status)
			}
		}
	}
	same(t, "with the token", b.get("/api/findings", "Authorization", "Bearer "+testToken).status, http.StatusOK)
	for _, headers := range append(refused, []string{"Authorization", "Bearer " + testToken}) {
		got := b.get("/metrics", headers...).body
		same(t, fmt.Sprint("metrics with ", headers), strings.Contains(got, "payments"), slices.Contains(headers, "Bearer "+testToken))
	}
	b.shows("/assets/dashboard.css", http.StatusOK)
}

func TestSignIn(t *testing.T) {
	b := serve(t, Options{Token: testToken})
	post := func(token string, headers ...string) reply {
		return b.request(http.MethodPost, "/run?id=7", "token="+token, append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
	}
	wrong := post("guess")
	same(t, "a wrong token", wrong.status, http.StatusUnauthorized)
	same(t, "its cookie", wrong.header.Get("Set-Cookie"), "")
	same(t, "from another site", post(testToken, "Sec-Fetch-Site", "cross-site").status, http.StatusForbidden)

	right := post(testToken+"+%0A", "X-Forwarded-Proto", "https")
	same(t, "where it leads", right.header.Get("Location"), "/run?id=7")
	cookie, err := http.ParseSetCookie(right.header.Get("Set-Cookie"))
	must(t, err)
	same(t, "kept from scripts, plain HTTP and readers", cookie.HttpOnly && cookie.Secure && !strings.Contains(cookie.Value, testToken), true)
	same(t, "with the cookie", b.get("/", "Cookie", cookie.Name+"="+cookie.Value).status, http.StatusOK)
}
