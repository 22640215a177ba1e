package observe

import (
	"mockryx/drill/internal/verdict"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
)

// Tools is what an agent ran in one step, as each of two witnesses saw it.
type Tools struct {
	Server, Spans View

	// Asked are the calls that the drill's scripts have asked for so far.
	Asked []model.ToolCall
	// Served are the tools that the agent is known to have from the tool server.
	// Foreign are those that its model was offered with another description than the server's.
	Served, Foreign []string
	// Unmarked are the tools of the model calls that no script could reach, such as a sub-agent's.
	Unmarked []string
	// Unread names spans of the step that are neither a tool's nor a model's.
	Unread []string
	// Supplied are the texts that the agent has from us: the drill's messages, signals, tools and scripts so far.
	Supplied []string
}

// A View is the runs that one witness saw.
type View struct {
	Runs     []protocol.ToolRun // of this step, in order
	Complete verdict.Condition
	// Others are the runs that it saw of this agent in any step, which show what it is in the path of.
	Others []protocol.ToolRun
}

// A Talk is one message to an agent, and what came back.
type Talk struct {
	Message, Reply, Conversation string
	// Trace is its trace id, and Span the id of our span in it.
	Trace, Span string
}
