package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs the files in testdata/script. $GATEWAY/NNN answers NNN to
// everything, echoes the request's headers, and notes each call in the file "calls".
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				status, _ := strconv.Atoi(strings.Split(r.URL.Path, "/")[1])
				if file, err := os.OpenFile(filepath.Join(env.WorkDir, "calls"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
					defer file.Close()
					_, _ = file.WriteString(r.URL.Path + "\n")
					_ = r.Header.Write(file)
				}
				w.Header().Set("Location", "/403/v1/messages")
				w.WriteHeader(status)
				_ = r.Header.Write(w)
			}))
			env.Defer(gateway.Close)
			env.Setenv("GATEWAY", gateway.URL)
			for _, name := range []string{"MOCKRYX_SETTLE", "GORACE", "GOGC"} {
				env.Setenv(name, os.Getenv(name))
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": scriptExits},
	})
}

// scriptExits is exec with the exit code to expect, since 1 and 2 must never be confused.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	got := "0"
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		got = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if got != args[0] {
		ts.Fatalf("exit %s, want %s", got, args[0])
	}
}
