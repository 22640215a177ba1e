package sandbox

import (
	"math"
	"strconv"
)

// These caps keep sums of money far from overflow.
const (
	maxPrice  = 10_000
	maxTokens = 1e11
	maxUSD    = 1e12
)

// money counts millionths of a US dollar.
type money int64

func dollars(usd float64) money { return money(math.Round(min(usd, maxUSD) * 1e6)) }

func isAmount(usd float64) bool { return usd > 0 && !math.IsInf(usd, 0) }

func (m money) usd() float64 { return float64(m) / 1e6 }

func (m money) String() string { return strconv.FormatFloat(m.usd(), 'f', 6, 64) }

// A price is in US dollars per million tokens.
type price struct {
	Input  float64 `yaml:"input"`
	Output float64 `yaml:"output"`
}

func (p *Policy) priceOf(model string) (_ price, known bool) {
	if listed, ok := p.Prices[model]; ok {
		return listed, true
	}
	return p.FallbackPrice, false
}

func (p price) valid() bool {
	return min(p.Input, p.Output) >= 0 && max(p.Input, p.Output) <= maxPrice
}

func (p price) cost(inputTokens, outputTokens float64) money {
	part := func(tokens, rate float64) money {
		return money(min(max(tokens, 0), maxTokens) * float64(dollars(rate)) / 1e6)
	}
	return part(inputTokens, p.Input) + part(outputTokens, p.Output)
}

// estimate is the most that a call is expected to cost, with a margin.
func (p price) estimate(bodyBytes int, outputTokens float64) money {
	return money(math.Ceil(float64(p.cost(float64(bodyBytes/4), outputTokens)) * 1.15))
}
