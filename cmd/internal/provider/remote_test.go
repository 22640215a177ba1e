package provider

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/test"
	"github.com/nats-io/nats.go"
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
	wantError(t, remote.Script(t.Context(), markerA, nil), "nobody is listening")

	p, url := start(t)
	stop := serve(t, nc, p)
	wantError(t, remote.Script(t.Context(), markerA, []byte(`{"fault":"melt"}`)), "melt")
	mustScript(t, remote, markerA, `{"text":"scripted"}`)
	if got := post(t.Context(), url+"/v1/messages", prompt(markerA, false), ""); !strings.Contains(got.body, "scripted") {
		t.Errorf("answer = %+v, want the script's", got)
	}
	if calls := mustRecord(t, remote, markerA).Calls; len(calls) != 1 || calls[0].Body != prompt(markerA, false) {
		t.Errorf("calls = %+v, want the one sent", calls)
	}

	post(t.Context(), url+"/v1/messages", prompt(markerA+strings.Repeat(" ", 4096), false), "")
	wantNoRecord(t, remote, "too big for the bus")

	stop()
	wantNoRecord(t, remote, "nobody is listening")
	serve(t, nc, New())
	wantNoRecord(t, remote, "unknown marker")
}

func TestTwoProvidersGiveNoEmptyRecord(t *testing.T) {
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
		remote.rivalWait = time.Minute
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
