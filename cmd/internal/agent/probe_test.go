package agent

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mockryx/config"
)

func TestAnAnswerThatRepeatsAKeyIsNotShownAsAVersion(t *testing.T) {
	const key = "example-key-1234"
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprint(w, "unknown: ", r.URL.RawQuery, password, r.Header.Get("X-Api-Key"), r.Header.Get("X-Token"))
		for _, cookie := range r.Cookies() {
			fmt.Fprint(w, cookie.Value)
		}
	}))
	defer echo.Close()
	for name, s := range map[string]config.Settings{
		"the API key": {Gateway: echo.URL, APIKey: key},
		"a header":    {Gateway: echo.URL, Headers: []string{"X-Token: " + key}},
		"a cookie":    {Gateway: echo.URL, Headers: []string{"Cookie: session=" + key}},
		"the query":   {Gateway: echo.URL + "?key=" + key},
		"a password":  {Gateway: strings.Replace(echo.URL, "//", "//user:"+key+"@", 1)},
	} {
		s.VersionFrom = config.VersionSource{Path: "/version", Body: "."}
		if err := checkVersion(t.Context(), s, "1"); !errors.Is(err, errOtherVersion) || strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
