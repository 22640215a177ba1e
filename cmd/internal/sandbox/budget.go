package sandbox

import (
	"net/http"
	"slices"
	"strconv"
)

// The budget guard refuses a call that its run cannot afford, or that shows a loop.
type budgetGuard struct {
	DefaultUSD float64 `yaml:"default_usd"`
}

// limit is the lowest budget that the call names. An unusable one counts as the default.
func (b *budgetGuard) limit(c *call) money {
	var limits []float64
	for _, text := range c.Header.Values("X-Fuse-Budget-Usd") {
		usd, err := strconv.ParseFloat(text, 64)
		if err != nil || !isAmount(usd) {
			usd = b.DefaultUSD
		}
		limits = append(limits, usd)
	}
	if len(limits) == 0 {
		return dollars(b.DefaultUSD)
	}
	return dollars(slices.Min(limits))
}

// reserve sets the estimate aside in the same move as it checks the budget,
// so that calls in flight together cannot spend the same money.
func (g *Gateway) reserve(c *call) *refusal {
	r, guard := c.run, g.policy.Budget
	r.mu.Lock()
	affordable := guard == nil || r.spent+r.reserved+c.estimate <= guard.limit(c)
	if affordable {
		r.reserved += c.estimate
		r.steps++
		c.step = r.steps
	}
	r.mu.Unlock()
	if affordable {
		return nil
	}
	return g.tripBreaker(c, "budget_exceeded", "per-run budget exceeded")
}

// settle swaps a reservation for the true cost, and returns what the run has spent.
func (r *run) settle(reserved, cost money) money {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved -= reserved
	r.spent += cost
	return r.spent
}

func (g *Gateway) tripBreaker(c *call, kind, reason string) *refusal {
	const policyID = "default"
	c.run.mu.Lock()
	budget, spent := g.policy.Budget.limit(c).usd(), c.run.spent.usd()
	c.run.mu.Unlock()

	g.emit(c, breakerTripped, object{
		"reason": kind, "detail": reason, "budget_usd": budget, "spent_usd": spent, "policy_id": policyID, "unit": nil,
	})
	r := c.refuse(http.StatusPaymentRequired, kind, reason)
	r.fields["budget_usd"], r.fields["spent_usd"], r.fields["policy_id"] = budget, spent, policyID
	return r
}
