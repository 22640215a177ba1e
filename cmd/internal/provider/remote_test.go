package provider

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/test"
	"github.com/nats-io/nats.go"

	"mockryx/internal/protocol"
)

const testSubject = "mockryx.provider"

func connect(t *testing.T, options server.Options, as ...nats.Option) *nats.Conn {
	t.Helper()
	options.Host, options.Port, options.NoLog, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, true
	bus := test.RunServer(&options)
	t.Cleanup(bus.Shutdown)
	nc, err := nats.Connect(bus.ClientURL(), append(as, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	return nc
}

func serve(t *testing.T, nc *nats.Conn, p *Provider) (stop func()) {
	t.Helper()
	stop, err := Serve(nc, testSubject, p)
	if err != nil {
		t.Fatal(err)
	}
	return stop
}

func TestRemote(t *testing.T) {
	nc := connect(t, server.Options{MaxPayload: 4096})
	remote := NewRemote(nc, testSubject)
	wantError(t, remote.Script(t.Context(), markerA, protocol.Script{}), "nobody is listening")

	p, url := start(t)
	stop := serve(t, nc, p)
	wantError(t, remote.Script(t.Context(), markerA, scriptOf(t, `{"fault":"melt"}`)), "melt")
	mustScript(t, remote, markerA, `{"text":"scripted"}`)
	if got := post(t.Context(), url+"/v1/messages", prompt(markerA, false), ""); !strings.Contains(got.body, "scripted") {
		t.Errorf("answer = %+v, want the script's", got)
	}
	want := protocol.Record{Complete: true, Calls: []protocol.Call{{Path: "/v1/messages", Model: "m1"}}}
	if diff := cmp.Diff(want, mustRecord(t, remote, markerA)); diff != "" {
		t.Error(diff)
	}

	for range 200 {
		deliver(p, "/v1/messages", prompt(markerA, false))
	}
	wantNoRecord(t, remote, "too big for the bus")

	remote.Forget([]string{markerA})
	for _, err := p.Record(t.Context(), markerA); err == nil && t.Context().Err() == nil; _, err = p.Record(t.Context(), markerA) {
		time.Sleep(time.Millisecond) // it awaits no reply
	}
	wantNoRecord(t, remote, "unknown marker")

	stop()
	wantNoRecord(t, remote, "nobody is listening")
	serve(t, nc, New())
	wantNoRecord(t, remote, "unknown marker")
}

func TestTwoProvidersGiveNoEmptyRecord(t *testing.T) {
	t.Parallel()
	t.Run("both took the script, and one has left", func(t *testing.T) {
		nc := connect(t, server.Options{})
		remote := NewRemote(nc, testSubject)
		serve(t, nc, New())
		stop := serve(t, nc, New())
		mustScript(t, remote, markerA, "")
		later, _ := remote.laterReplies.Peek(markerA)
		later <- <-later // waits for the second reply
		stop()
		wantNoRecord(t, remote, "more than one provider")
	})
	t.Run("one came after the script", func(t *testing.T) {
		nc := connect(t, server.Options{})
		remote := NewRemote(nc, testSubject)
		remote.rivalWait = replyTimeout // all of it is waited out
		serve(t, nc, New())
		mustScript(t, remote, markerA, "")
		// This rival replies after the first provider has, with its empty record.
		first, err := nc.SubscribeSync("_INBOX.>")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := nc.Subscribe(testSubject, func(msg *nats.Msg) {
			_, _ = first.NextMsg(time.Minute)
			result, err := New().answer(msg.Data)
			_ = respond(msg, result, err)
		}); err != nil {
			t.Fatal(err)
		}
		wantNoRecord(t, remote, "more than one provider")
	})
}

func TestRemoteNamesWhatIsWrongWithTheBus(t *testing.T) {
	t.Parallel()
	t.Run("silence", func(t *testing.T) {
		nc := connect(t, server.Options{})
		if _, err := nc.SubscribeSync(testSubject); err != nil {
			t.Fatal(err)
		}
		remote := NewRemote(nc, testSubject)
		remote.timeout = 10 * time.Millisecond
		wantNoRecord(t, remote, "no reply within")
	})
	t.Run("a stranger", func(t *testing.T) {
		nc := connect(t, server.Options{})
		if _, err := nc.Subscribe(testSubject, func(msg *nats.Msg) { _ = msg.Respond([]byte(`{"seq":1}`)) }); err != nil {
			t.Fatal(err)
		}
		wantNoRecord(t, NewRemote(nc, testSubject), "other than a provider")
	})
	t.Run("a denied subject", func(t *testing.T) {
		deny := &server.SubjectPermission{Deny: []string{testSubject}}
		user := &server.User{Username: "u", Password: "p", Permissions: &server.Permissions{Publish: deny, Subscribe: deny}}
		nc := connect(t, server.Options{Users: []*server.User{user}}, nats.UserInfo("u", "p"))
		_, err := Serve(nc, testSubject, New())
		wantError(t, err, "Permissions Violation")
		remote := NewRemote(nc, testSubject)
		remote.timeout = time.Second
		wantNoRecord(t, remote, "Permissions Violation")
	})
}

// answerAll stands in for a provider that gives one reply to every question.
func answerAll(t *testing.T, result string, refusal error) *Remote {
	t.Helper()
	nc := connect(t, server.Options{})
	if _, err := nc.Subscribe(testSubject, func(msg *nats.Msg) { _ = respond(msg, []byte(result), refusal) }); err != nil {
		t.Fatal(err)
	}
	return NewRemote(nc, testSubject)
}

func TestARecordIsCompleteOnlyByTheProvidersWord(t *testing.T) {
	for reply, want := range map[string]bool{`{"complete":true}`: true, `{"calls":[],"found":[{}]}`: false, `null`: false} {
		if r, err := answerAll(t, reply, nil).Record(t.Context(), markerA); err != nil || r.Complete != want {
			t.Errorf("%s: got %+v, %v", reply, r, err)
		}
	}
}

func TestAnOlderProviderIsNamedAsSuch(t *testing.T) {
	// It cannot read a script, and does not know a question that has none.
	for _, refusal := range []string{"unreadable question: json: cannot unmarshal object", `unknown question "script/2"`} {
		remote := answerAll(t, "", errors.New(refusal))
		wantError(t, remote.Script(t.Context(), markerA, protocol.Script{}), "not the same version")
		wantNoRecord(t, remote, "not the same version")
	}
}

func TestStrangeQuestionsAreRefused(t *testing.T) {
	nc := connect(t, server.Options{})
	p, url := start(t)
	serve(t, nc, p)
	for _, tt := range []struct{ name, ask, script, want string }{
		{"an older run's script", "script", `"eyJ0ZXh0IjoiYSJ9"`, "not the same version"},
		{"an older run's empty script", "script", `null`, "not the same version"},
		{"an older run's record", "record", `null`, "not the same version"},
		{"an unknown field", askScript, `{"txet":"a"}`, "not the same version"},
		{"an unknown field of a sought text", askScript, `{"seek":[{"text":"a","how":1}]}`, "not the same version"},
		{"arguments of another type", askScript, `{"tool_calls":[{"name":"a","args":1}]}`, "args"},
		{"a structured list", askScript, `{"structured":[]}`, "structured"},
		{"turns in a turn", askScript, `{"turns":[{"turns":[{}]}]}`, "turns"},
		{"a negative usage", askScript, `{"usage":{"input_tokens":-1}}`, "negative"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			asked := fmt.Sprintf(`{"ask":%q,"marker":%q,"script":%s}`, tt.ask, markerA, tt.script)
			reply, err := nc.Request(testSubject, []byte(asked), time.Minute)
			if err != nil {
				t.Fatal(err)
			}
			_, err = readReply(reply)
			wantError(t, err, tt.want)
		})
	}
	remote := NewRemote(nc, testSubject)
	wantNoRecord(t, remote, "unknown marker")
	mustScript(t, remote, markerA, `{"text":"still here"}`)
	if got := post(t.Context(), url+"/v1/messages", prompt(markerA, false), ""); !strings.Contains(got.body, "still here") {
		t.Errorf("answer = %+v, want the script's", got)
	}
}
