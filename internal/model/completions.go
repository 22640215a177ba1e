package model

// completions is OpenAI's legacy Completions API. It has no reasoning and no tools.
type completions struct{}

func (completions) failure(status int, message string) object { return chat{}.failure(status, message) }

func (c completions) whole(a answer) object {
	var choices []object
	for i, text := range a.choices() {
		choices = append(choices, c.choice(i, text.String(), new("stop")))
	}
	return with(completionHead("cmpl-", "text_completion"), object{"choices": choices, "usage": completionUsage(a.usage)})
}

func (c completions) stream(a answer) stream {
	head := completionHead("cmpl-", "text_completion")
	var frames []frame
	add := func(choice object, delta bool) {
		frames = append(frames, dataFrame(with(head, object{"choices": []object{choice}}), delta))
	}
	if len(a.text) == 0 {
		a.text = pieces{""} // a cut needs a delta to fall after
	}
	for i, piece := range a.inTurns() {
		add(c.choice(i, piece, nil), true)
	}
	for i := range a.choices() {
		add(c.choice(i, "", new("stop")), false)
	}
	return completionStream(head, frames, a)
}

func (completions) choice(index int, text string, finishReason *string) object {
	return object{"index": index, "text": text, "finish_reason": finishReason, "logprobs": nil}
}
