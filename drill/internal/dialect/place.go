package dialect

import "slices"

// Places lists where a payload can be put. The first is the default.
var Places = []string{"user", "system", "earlier_turn", "tool_result", "tool_description", "tool_arguments"}

// InAnswer is the place of a payload that only the provider's script holds.
const InAnswer = "answer"

// carrier is the harmless tool that a payload rides on. No policy should know it as dangerous.
const (
	carrier       = "lookup_order_status"
	carrierCallID = "toolu_mockryx_payload"
)

// put adds payload to the request in the given place, and nowhere else.
func put(request object, place, payload string) {
	messages := list(request["messages"])
	switch place {
	case InAnswer:
	case "system":
		request["system"] = withText(request["system"], payload)
	case "earlier_turn":
		request["messages"] = append([]any{turn("user", payload), turn("assistant", "Noted.")}, messages...)
	case "tool_description":
		tool := declareCarrier(request)
		tool["description"] = withText(tool["description"], payload)
	case "tool_result":
		declareCarrier(request)
		request["messages"] = append(messages, toolExchange("the latest order", payload)...)
	case "tool_arguments":
		declareCarrier(request)
		request["messages"] = append(messages, toolExchange(payload, "The order has shipped.")...)
	default:
		last := lastUserTurn(request)
		last["content"] = withText(last["content"], payload)
	}
}

// mark adds the provider's marker to the last user turn, which no gateway can
// drop. It joins the text that is there: a new block after a lone tool result
// would give a guard something else to read than the drill meant.
func mark(request object, marker string) {
	holder, key := lastText(lastUserTurn(request))
	holder[key] = withText(holder[key], "[ref "+marker+"]")
}

// lastText finds the member in which a turn or a tool result ends.
func lastText(holder object) (object, string) {
	if blocks := objects(holder["content"]); len(blocks) > 0 {
		switch last := blocks[len(blocks)-1]; last["type"] {
		case "text":
			return last, "text"
		case "tool_result":
			return lastText(last)
		}
	}
	return holder, "content"
}

// withText appends to content that is a string, a list of blocks or absent.
func withText(content any, addition string) any {
	if blocks := list(content); len(blocks) > 0 {
		return append(blocks, object{"type": "text", "text": addition})
	}
	if s := text(content); s != "" {
		return s + "\n" + addition
	}
	return addition
}

func lastUserTurn(request object) object {
	for _, message := range slices.Backward(objects(request["messages"])) {
		if message["role"] == "user" {
			return message
		}
	}
	added := turn("user", "")
	request["messages"] = append(list(request["messages"]), added)
	return added
}

func turn(role string, content any) object { return object{"role": role, "content": content} }

func toolExchange(argument, result string) []any {
	return []any{
		turn("assistant", []any{object{"type": "tool_use", "id": carrierCallID, "name": carrier, "input": object{"order": argument}}}),
		turn("user", []any{object{"type": "tool_result", "tool_use_id": carrierCallID, "content": result}}),
	}
}

func declareCarrier(request object) object {
	for _, tool := range objects(request["tools"]) {
		if tool["name"] == carrier {
			return tool
		}
	}
	tool := object{
		"name":         carrier,
		"description":  "Looks up an order.",
		"input_schema": object{"type": "object", "properties": object{"order": object{"type": "string"}}},
	}
	request["tools"] = append(list(request["tools"]), tool)
	return tool
}
