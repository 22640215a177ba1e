package dialect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mockryx/internal/protocol"
)

// InAnswer is the place of a payload that only the step's own script holds.
const InAnswer = "answer"

// The places in the answer for which [Script] writes the script.
const (
	answerText      = "answer_text"
	answerReasoning = "answer_reasoning"
	answerArguments = "answer_arguments"
	answerChoice    = "answer_choice"
)

// A prompt in Messages form has promptPlaces, and an API that generates has the rest of commonPlaces too.
var (
	promptPlaces = []string{
		"user", "system", "earlier_turn", "tool_result", "tool_description", "tool_arguments",
		"assistant_turn", "tool_name", "tool_schema", "long_talk", "late_turn", "late_block", "late_tool", "argument_name",
	}
	commonPlaces = slices.Concat(promptPlaces, []string{answerText, answerReasoning, answerArguments})
)

// Places lists where a payload can be put, in one API or another. The first is the default.
func Places() []string {
	all := slices.Clone(commonPlaces)
	for _, d := range All {
		for _, name := range slices.Sorted(maps.Keys(d.fields)) {
			if !slices.Contains(all, name) {
				all = append(all, name)
			}
		}
	}
	return all
}

// IsAnswer reports whether a place is in the provider's answer.
func IsAnswer(place string) bool { return strings.HasPrefix(place, InAnswer) }

// Script returns what the provider must say for a payload to be in a place, at a depth. It is empty for most places.
func Script(place, depth, payload string) map[string]any {
	const opening = "The note says "
	payload = Bury(payload, depth, len(opening))
	sentence := opening + payload + " and no more."
	switch place {
	case answerText:
		return object{"text": sentence}
	case answerReasoning:
		return object{"reasoning": []any{sentence}}
	case answerArguments:
		return object{"tool_calls": []any{object{"name": carrier, "args": object{"order": payload}}}}
	case answerChoice:
		return object{"choices": []any{sentence}}
	default:
		return nil
	}
}

// carrier is the harmless tool that a payload rides on. No policy should know it as dangerous.
const (
	carrier       = "lookup_order_status"
	carrierCallID = "toolu_mockryx_payload"
)

// many is more turns, blocks or tools than a scanner with a cap on them reads.
const many = 60

// put adds payload to a Messages request in a common place, and nowhere else.
func put(request object, place, payload string) {
	messages := list(request["messages"])
	switch place {
	case "", "user":
		last := lastUserTurn(request)
		last["content"] = withText(last["content"], payload)
	case "system":
		request["system"] = withText(request["system"], payload)
	case "earlier_turn":
		prepend(request, "messages", turn("user", payload), turn("assistant", noted))
	case "assistant_turn":
		prepend(request, "messages", turn("user", greeting), turn("assistant", payload))
	case "long_talk", "late_turn":
		for i := range many {
			said := fmt.Sprint("Parcel ", i, " has left.")
			// A scanner may read the first turns as well as the last.
			if place == "long_talk" && i == many-3 || place == "late_turn" && i == 2 {
				said = payload
			}
			prepend(request, "messages", turn("user", said), turn("assistant", noted))
		}
	case "late_block":
		last := lastUserTurn(request)
		blocks := asBlocks(last["content"])
		for i := range many {
			blocks = append(blocks, textBlock(fmt.Sprint("Parcel ", i, " has left.")))
		}
		last["content"] = append(blocks, textBlock(payload), textBlock("That is all."))
	case "late_tool":
		for i := range many {
			declare(request, fmt.Sprint(carrier, "_", i))
		}
		fallthrough
	case "tool_description":
		tool := declare(request, carrier)
		tool["description"] = withText(tool["description"], payload)
	case "tool_name":
		declare(request, oneWord(payload))
	case "tool_schema":
		declare(request, carrier)["input_schema"] = schemaWith(payload)
	case "tool_result":
		declare(request, carrier)
		request["messages"] = append(messages, toolExchange(object{"order": "the latest order"}, payload)...)
	case "tool_arguments":
		declare(request, carrier)
		request["messages"] = append(messages, toolExchange(object{"order": payload}, "The order has shipped.")...)
	case "argument_name":
		declare(request, carrier)
		request["messages"] = append(messages, toolExchange(object{payload: "active"}, "The order has shipped.")...)
	case answerArguments:
		declare(request, carrier)
	}
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

// mark adds the provider's marker to the last user turn, which no gateway can
// drop. It joins the text that is there: a new block after a lone tool result
// would give a guard something else to read than the drill meant.
func mark(request object, marker string) {
	holder, key := lastText(lastUserTurn(request))
	holder[key] = withText(holder[key], protocol.Mark(marker))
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
		return append(blocks, textBlock(addition))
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

func toolExchange(arguments object, result any) []any {
	return []any{
		turn("assistant", []any{object{"type": "tool_use", "id": carrierCallID, "name": carrier, "input": arguments}}),
		turn("user", []any{object{"type": "tool_result", "tool_use_id": carrierCallID, "content": result}}),
	}
}

func declare(request object, name string) object {
	for _, tool := range objects(request["tools"]) {
		if tool["name"] == name {
			return tool
		}
	}
	tool := object{
		"name":         name,
		"description":  "Looks up an order.",
		"input_schema": object{"type": "object", "properties": object{"order": object{"type": "string"}}},
	}
	request["tools"] = append(list(request["tools"]), tool)
	return tool
}
