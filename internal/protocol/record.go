package protocol

// A Record is what the provider has received under one marker. What is there did arrive.
type Record struct {
	// Complete is the provider's word that nothing is missing. Without it, Doubt says why not.
	Complete bool   `json:"complete"`
	Doubt    string `json:"doubt,omitempty"`
	// Stalled is set if the doubt is that the provider stood still, which may not happen again.
	Stalled bool `json:"stalled,omitempty"`

	Calls []Call `json:"calls,omitempty"`
	// Found has an item for each text that the script seeks.
	Found   []Sighting `json:"found,omitempty"`
	Scans   int        `json:"scans,omitempty"`   // the calls of the scanner
	Exports []string   `json:"exports,omitempty"` // the signals that have come to the collector, from anyone

	Runs   []ToolRun `json:"runs,omitempty"`
	Listed bool      `json:"listed,omitempty"` // the tool server was asked for its list during the step
	Trace  Trace     `json:"trace,omitzero"`
	// Unmarked are the tools that were offered during the step in model calls without a marker.
	Unmarked []string `json:"unmarked,omitempty"`
}

// A Call is one call that bore the marker.
type Call struct {
	Path  string `json:"path"`
	Model string `json:"model"`
	Side  bool   `json:"side,omitempty"` // it asks for no generation
	// Failed is set if it was answered with a fault, or a status of 400 or more.
	Failed bool `json:"failed,omitempty"`
	// Tools is kept only for an agent's script.
	Tools []OfferedTool `json:"tools,omitempty"`
}

// An OfferedTool is one that a model call names.
type OfferedTool struct {
	Name string `json:"name"`
	Ours bool   `json:"ours,omitempty"` // the tool server lists it, under that name
	// Required are the arguments that its schema demands.
	Required []string `json:"required,omitempty"`
}

// A Sighting says where a text was seen. It is empty if it was not.
type Sighting struct {
	Place    string `json:"place,omitempty"` // such as "the body of /v1/messages"
	Path     string `json:"path,omitempty"`  // within a JSON body
	InHeader bool   `json:"in_header,omitempty"`
	Stray    bool   `json:"stray,omitempty"` // the call lacked this marker
}

// A Trace is the shape of an agent step's spans.
type Trace struct {
	Spans int  `json:"spans"`
	Whole bool `json:"whole"`
	// ModelCalls are those that it shows. ModelFailed is set if there are some, and each ended in an error.
	ModelCalls  int  `json:"model_calls"`
	ModelFailed bool `json:"model_failed"`
	// Unread names a few spans that are neither a tool's nor a model's.
	Unread []string `json:"unread,omitempty"`
}

// A ToolRun is one run of a tool. A span may leave out its arguments and its result.
type ToolRun struct {
	Name   string  `json:"name"`
	Args   *string `json:"args"`
	Result *string `json:"result"`
	At     int64   `json:"at"` // orders the runs of one witness
	Span   bool    `json:"span,omitempty"`
	Failed bool    `json:"failed,omitempty"`
	Held   bool    `json:"held,omitempty"`   // it was interrupted for an approval, and has not run
	Unsure bool    `json:"unsure,omitempty"` // it may be another step's
	Nested bool    `json:"nested,omitempty"` // it may be part of the run whose span is around its own
	// Ended and Within, the nearest tool whose span is around its own, are known of a span.
	Ended  int64  `json:"ended,omitempty"`
	Within string `json:"within,omitempty"`
}
