package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"mockryx/envelope"
)

// A demoPath sums up the events that crossed the bus, from the deploy to the closing sim_run.
type demoPath struct {
	deploy, opening, closing demoHop
	reactions, findings      demoHop
}

// A demoHop is the events of one stage.
type demoHop struct {
	first   time.Time
	data    gjson.Result   // of the last
	sources map[string]int // how many from each
}

// listen gathers events. Once stop has returned, p holds all that came before.
func (p *demoPath) listen(conn *nats.Conn, subjects ...string) (stop func(), err error) {
	var subscriptions []*nats.Subscription
	for _, subject := range subjects {
		sub, err := conn.SubscribeSync(subject)
		if err != nil {
			return nil, err
		}
		subscriptions = append(subscriptions, sub)
	}
	return func() {
		for _, sub := range subscriptions {
			for msg, err := sub.NextMsg(0); err == nil; msg, err = sub.NextMsg(0) {
				p.add(msg)
			}
			_ = sub.Unsubscribe() // fails only if the connection has ended
		}
	}, nil
}

func (p *demoPath) add(msg *nats.Msg) {
	e, err := envelope.Decode(msg.Header, msg.Data)
	data := gjson.ParseBytes(e.Data)
	var hop *demoHop
	switch {
	case err != nil:
		return
	case e.Type == "deploy":
		hop = &p.deploy
	case !e.Ours():
		hop = &p.reactions
	case e.Type == "sim_finding":
		hop = &p.findings
	case e.Type == "sim_run" && data.Get("phase").Str == "start":
		hop = &p.opening
	case e.Type == "sim_run":
		hop = &p.closing
	default:
		return
	}
	if hop.sources == nil {
		hop.first, hop.sources = e.Time, map[string]int{}
	}
	hop.data = data
	hop.sources[e.Source]++
}

func (p *demoPath) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(name string, hop demoHop, format string, args ...any) {
		if hop.sources == nil {
			fmt.Fprintf(table, "\t\t%s\tnone\n", name)
			return
		}
		fmt.Fprintf(table, "\t%5d ms\t%s\t%s\n", hop.first.Sub(p.deploy.first).Milliseconds(), name, fmt.Sprintf(format, args...))
	}
	var reactions []string
	for _, source := range slices.Sorted(maps.Keys(p.reactions.sources)) {
		reactions = append(reactions, fmt.Sprint(source, " ", p.reactions.sources[source]))
	}
	line("deploy", p.deploy, "%s %s to %s", p.deploy.data.Get("service"), p.deploy.data.Get("version"), p.deploy.data.Get("environment"))
	line("sim_run", p.opening, "the agent starts its drills: %s", p.opening.data.Get("scenario_count"))
	line("reactions", p.reactions, "%s", strings.Join(reactions, ", "))
	line("sim_finding", p.findings, "%d published", p.findings.sources[envelope.Mockryx])
	line("sim_run", p.closing, "the verdict: %s", p.closing.data.Get("verdict"))
	table.Flush()
	return text.String()
}
