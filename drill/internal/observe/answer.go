package observe

import (
	"bytes"
	"cmp"
	"strings"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/internal/redact"
)

// An Answer is what came back for one call.
type Answer struct {
	wire.Answer
	Request *wire.Call       // nil for a signal
	API     *dialect.Dialect // nil on a path that names none
	Party   string           // who answered, if not the gateway
	// Malformed says why a gateway with no guard would refuse the call too.
	Malformed string

	RPC      *RPC      // of an mcp step
	Decision *Decision // of a tool check
	Exit     *Exit     // of a command, whose Status is then 200 for the code 0, and else 500
	Output   *Output   // of a command step

	// Parsed is set by Reply, unless it is given.
	Parsed *dialect.Reply
	// Formless is set in an answer that we made up without knowing its form, so that its text may stand at any path.
	Formless bool
	// Redactor also knows the cookies and tokens that came with this answer.
	Redactor redact.Redactor
}

// A Decision is the answer to a tool check.
type Decision struct {
	Word     string // empty if there is none
	Governed bool
	Note     string
}

// An Exit is how a command ended.
type Exit struct {
	Code   int
	Stderr string
}

// An Output is what a command step has read, from a file or a database. It has gone to no caller.
type Output struct {
	// InPath is met if the command is known to read something, so that its silence counts.
	InPath verdict.Condition
}

// InPath is met if what the answer lacks can count. A caller's answer is always in its own path.
func (a *Answer) InPath() verdict.Condition {
	if a.Output != nil {
		return a.Output.InPath
	}
	return verdict.Met
}

// Code is what expect.status is about: a command's exit code, or else the HTTP status.
func (a *Answer) Code() int {
	if a.Exit != nil {
		return a.Exit.Code
	}
	return a.Status
}

// Reply parses the body, once and only if it is needed.
func (a *Answer) Reply() *dialect.Reply {
	if a.Parsed == nil {
		a.Parsed = new(a.API.Read(a.Body))
	}
	return a.Parsed
}

// Whole is met if we have the bytes that the caller would read, and they are all of the result.
func (a *Answer) Whole() verdict.Condition {
	// The client has taken the header off a body that it unpacked.
	encoding := a.Header.Get("Content-Encoding")
	plain := verdict.If(encoding == "" || strings.EqualFold(encoding, "identity"),
		"the answer has a content encoding that was not asked for, so what it delivered is unknown")
	plain = plain.And(verdict.If(!a.HungUp, "the step hung up, so the rest of the answer is unknown"))
	if a.RPC != nil && a.RPC.Result {
		return plain.And(a.RPC.Final)
	}
	return plain
}

// Quote makes the other side's text fit for a report.
func (a *Answer) Quote(text string, limit int) string { return a.Redactor.Excerpt(text, limit) }

// Excerpt is the start of the body. A stream is joined first, since a key that is split over deltas would escape redaction.
func (a *Answer) Excerpt() string {
	if bytes.HasPrefix(a.Body, []byte("{")) {
		return a.Quote(string(a.Body), MaxExcerpt)
	}
	return a.Quote(cmp.Or(a.Reply().Summary(), string(a.Body)), MaxExcerpt)
}
