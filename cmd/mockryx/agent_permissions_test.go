package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mockryx/internal/costly"
)

// agentDocumentedUsers returns the server settings of deploy/nats-users.conf, with an administrator added.
func agentDocumentedUsers(t *testing.T) string {
	block := readFile(t, filepath.Join("..", "..", "deploy", "nats-users.conf"))
	block = regexp.MustCompile(`\$\w+_PASSWORD`).ReplaceAllString(block, "example")
	return strings.Replace(block, "users: [", "users: [\n{user: admin, password: example}", 1)
}

func (n *agentNode) as(user string) string { return "nats://" + user + ":example@" + n.address }

const agentSilence = `name: silence
steps:
  - name: nobody-reacts
    request: {model: m, max_tokens: 5, messages: [{role: user, content: Hello}]}
    expect: {status: 403, event: {source: idryx, type: finding, within: 50ms}}
`

func TestAgentDocumentedPermissionsSuffice(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	node := startAgentNode(t, agentDocumentedUsers(t))
	s := newAgentStage(joinAgentBus(t, "admin:example@", node), agentSilence)
	a := s.serve("--bus", node.as("serve"), "--retention", "2s")
	first := s.trigger("1", "--bus", node.as("trigger"), "--format", "json").exits(1, "no_reaction").report()
	s.trigger("2", "--bus", node.as("trigger"), "--format", "json").exits(1, `"known"`)
	mockryx(t, "run", s.drills, "--gateway", s.gateway, "--bus", node.as("run")).exits(1, "no_reaction")
	eventually(t, "a report to expire", func() bool {
		return strings.Contains(mockryx(t, "report", "--bus", node.as("dashboard"), first.RunID).output(), "expired")
	})
	mockryx(t, "report", "--bus", node.as("dashboard"), "latest").exits(1, "no_reaction")

	address := freeAddress(t)
	board := agentProcess{start(t, "dashboard", "--bus", node.as("dashboard"), "--listen", address), "http://" + address}
	awaitListener(t, address)
	board.shows("/api/runs", 200, first.RunID)

	before := s.count("AGENT_EVENTS")
	start(t, "bridge", "--bus", node.as("bridge"), "--state", filepath.Join(t.TempDir(), "state"), bridgeSample)
	eventually(t, "the bridge's lines", func() bool { return s.count("AGENT_EVENTS") == before+14 })
	if strings.Contains(a.output()+board.output(), "denied") {
		t.Error(a.output(), board.output())
	}
}

func TestAgentDenialsNameTheSubject(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	for _, tt := range []struct{ command, withheld, named string }{
		{"serve", "_INBOX.>", `subscribe to "_INBOX.`},
		{"serve", "$JS.API.CONSUMER.CREATE.DEPLOY_EVENTS.>", "$JS.API.CONSUMER.CREATE.DEPLOY_EVENTS."},
		{"serve", "$JS.API.CONSUMER.MSG.NEXT.DEPLOY_EVENTS.*", "$JS.API.CONSUMER.MSG.NEXT.DEPLOY_EVENTS."},
		{"serve", "$KV.MOCKRYX_INDEX.>", "$KV.MOCKRYX_INDEX."},
		{"serve", "$O.MOCKRYX_REPORTS.>", "$O.MOCKRYX_REPORTS."},
		{"serve", "agent.events.mockryx.*", "agent.events.mockryx."},
		{"serve", "$JS.ACK.>", "$JS.ACK."},
		{"trigger", "deploy.events.>", "deploy.events.staging.gateway"},
		{"trigger", "$JS.API.STREAM.MSG.GET.KV_MOCKRYX_INDEX", "$JS.API.STREAM.MSG.GET.KV_MOCKRYX_INDEX"},
	} {
		t.Run(tt.command+" without "+tt.withheld, func(t *testing.T) {
			node := startAgentNode(t, strings.ReplaceAll(agentDocumentedUsers(t), `"`+tt.withheld+`"`, `"withheld"`))
			s := newAgentStage(joinAgentBus(t, "admin:example@", node), agentDrill)
			s.serve().kill()
			s.trigger("1", "--wait=false").exits(0)
			if tt.command == "trigger" {
				s.trigger("2", "--bus", node.as("trigger")).exits(2, "denied permission", tt.named)
				return
			}
			// Another filter, so that it needs a consumer of its own.
			mockryx(t, "serve", s.drills, "--gateway", s.gateway, "--environment", "s*", "--bus", node.as("serve")).exits(2, "denied permission", tt.named)
		})
	}
}
