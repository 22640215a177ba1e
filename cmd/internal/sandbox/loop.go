package sandbox

import "cmp"

// checkLoop belongs to the budget guard. With that off, a loop is only noted.
func (g *Gateway) checkLoop(c *call) *refusal {
	c.loop = cmp.Or(repetition(c.history), alternation(c.history), c.run.growth(len(c.body)/4))
	if c.loop == "" || g.policy.Budget == nil {
		return nil
	}
	return g.tripBreaker(c, "loop_detected", c.loop)
}

func repetition(history []toolCall) string {
	times := map[toolCall]int{}
	for _, call := range history[max(0, len(history)-10):] {
		times[call]++
		if times[call] == 3 {
			return "an identical tool call came 3 times in the last 10"
		}
	}
	return ""
}

// alternation finds A-B-A-B twice. A-B-A-B-A is a repetition already, so this adds two different pairs.
func alternation(history []toolCall) string {
	cycles := 0
	for h := history[max(0, len(history)-8):]; len(h) >= 4; h = h[1:] {
		if h[0] == h[2] && h[1] == h[3] && h[0] != h[1] {
			cycles++
		}
	}
	if cycles < 2 {
		return ""
	}
	return "tool calls alternated in the last 8"
}

func (r *run) growth(size int) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lastSize > 0 && 2*size >= 3*r.lastSize {
		r.growths++
	} else {
		r.growths = 0
	}
	r.lastSize = size
	if r.growths < 3 {
		return ""
	}
	return "the context grew by half 3 times in a row"
}
