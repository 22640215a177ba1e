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
	// Offered are the tools that the step's model calls named. Listed are those under its agent.tools.
	Offered []protocol.OfferedTool
	Listed  []string
	// Known are the tools that the tool server has listed to this agent in this run.
	Known []string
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
