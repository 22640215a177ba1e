package sandbox

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/test"
	"github.com/nats-io/nats.go"

	"mockryx/envelope"
)

func simulated(kind, severity, data string) envelope.Event {
	source, name, _ := strings.Cut(kind, "/")
	return envelope.Event{
		ID: "cause", Time: time.Now(), Source: source, Type: name, Severity: severity,
		RunID: runID, AgentID: agentID, Data: []byte(data), Simulated: true,
	}
}

func TestServicesReact(t *testing.T) {
	secret := simulated("tokenfuse/dlp_block", "", `{"summary":"1 secret(s): aws_access_key"}`)
	urgent := simulated("any/thing", "critical", "{}")
	tests := []struct {
		name   string
		events []envelope.Event
		want   string
	}{
		{"denial", []envelope.Event{simulated("wardryx/policy_deny", "", "{}")}, `verdryx/quality_drift {"verdict":"regressed"}`},
		{"another's denial", []envelope.Event{simulated("tokenfuse/policy_deny", "", "{}")}, ""},
		{"breaker", []envelope.Event{simulated("tokenfuse/breaker_tripped", "medium", "{}")}, `idryx/identity_finding {"detector":"runaway_agent"}`},
		{"taint", []envelope.Event{simulated("tokenfuse/taint_block", "", "{}")}, `idryx/identity_finding {"detector":"tainted_agent"}`},
		{"two secrets", []envelope.Event{secret, secret}, ""},
		{"three secrets", []envelope.Event{secret, secret, secret}, `idryx/identity_finding {"detector":"data_exfiltration"}`},
		{"private key", []envelope.Event{simulated("tokenfuse/dlp_block", "", `{"summary":"1 secret(s): private_key"}`)}, `qryx/crypto_finding {"kind":"private_key"}`},
		{"urgent, twice", []envelope.Event{urgent, urgent},
			`heraldyx/alert_sent {"about":"thing:run-1","kind":"alert","outcome":"accepted","to":["oncall@example.com"],"transport":"smtp"}`},
		{"ours and its own", []envelope.Event{simulated("mockryx/sim_finding", "high", "{}"), simulated("heraldyx/alert_sent", "high", "{}")}, ""},
	}
	react := func(t *testing.T, policy Policy, events []envelope.Event) string {
		var j journal
		services := newServices(policy, j.publish)
		for _, e := range events {
			if err := services.react(t.Context(), e); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for _, e := range j.events {
			got = append(got, e.Source+"/"+e.Type+" "+string(e.Data))
			if e.Simulated || e.RunID != runID || e.AgentID != agentID {
				t.Errorf("reaction = %+v, want a true event about the same run and agent", e)
			}
		}
		return strings.Join(got, "\n")
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if diff := cmp.Diff(tt.want, react(t, policyWithout(t), tt.events)); diff != "" {
				t.Error(diff)
			}
			if service, _, reacts := strings.Cut(tt.want, "/"); reacts {
				if got := react(t, policyWithout(t, service), tt.events); got != "" {
					t.Errorf("with %s off: %s", service, got)
				}
			}
		})
	}
}

func TestServicesHearEachOtherWithoutABus(t *testing.T) {
	var j journal
	publish, stop, err := StartServices(policyWithout(t), j.publish, nil, "")
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	if err := publish(t.Context(), simulated("wardryx/policy_deny", "", "{}")); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range j.events {
		got = append(got, e.Type)
	}
	if diff := cmp.Diff([]string{"policy_deny", "quality_drift", "alert_sent"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestReactReportsALostEvent(t *testing.T) {
	lost := errors.New("the bus is gone")
	services := newServices(policyWithout(t), func(context.Context, envelope.Event) error { return lost })
	if err := services.react(t.Context(), simulated("wardryx/policy_deny", "", "{}")); !errors.Is(err, lost) {
		t.Errorf("React = %v, want %v", err, lost)
	}
}

func TestRefusalReachesTheMailOverTheBus(t *testing.T) {
	permissions := &server.Permissions{Subscribe: &server.SubjectPermission{Deny: []string{"denied.>"}}}
	bus := test.RunServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		Users: []*server.User{{Username: "u", Password: "p", Permissions: permissions}},
	})
	defer bus.Shutdown()
	nc, err := nats.Connect(bus.ClientURL(), nats.UserInfo("u", "p"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	publish := func(_ context.Context, e envelope.Event) error {
		data, err := e.CloudEvent()
		return errors.Join(err, nc.Publish("agent.events."+e.Source+"."+e.Type, data))
	}
	policy := policyWithout(t)
	services := newServices(policy, publish)
	if _, err := services.follow(nc, "denied"); !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("Follow on a denied subject = %v", err)
	}
	stop, err := services.follow(nc, "agent.events")
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	alerts, err := nc.SubscribeSync("agent.events.heraldyx.alert_sent")
	if err := errors.Join(err, nc.Publish("agent.events.noise", []byte("not an event"))); err != nil {
		t.Fatal(err)
	}

	s := &stack{t: t, url: serve(t, New(Options{Policy: policy, Publish: publish}))}
	s.post(messagesPath, request("Hello", history("shell_exec"))).want(403)
	for _, about := range []string{"policy_deny:" + runID, "quality_drift:" + runID} {
		msg, err := alerts.NextMsg(time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(string(msg.Data), about) {
			t.Errorf("alert = %s, want one about %s", msg.Data, about)
		}
	}
}
