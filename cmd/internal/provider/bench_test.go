package provider

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"mockryx/internal/canary"
	"mockryx/internal/protocol"
)

// madeUpText has words that seldom repeat, so that no cache of the processor flatters the index.
func madeUpText(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(canary.Letters(2+rand.IntN(8)) + []string{" ", " ", " ", ", ", ". ", `.\n`, " 12 "}[rand.IntN(7)])
	}
	return text.String()
}

func madeUpPicture(size int) string {
	noise := make([]byte, size*3/4)
	for i := range noise {
		noise[i] = byte(rand.Uint32())
	}
	return base64.StdEncoding.EncodeToString(noise)
}

// watching returns a provider that seeks so many canaries, of every kind.
func watching(b *testing.B, open int) *Provider {
	p, kinds := New(), canary.Kinds()
	b.Cleanup(p.Close)
	for i := range open {
		mustScript(b, p, protocol.NewMarker(), seeking(canary.New(kinds[i%len(kinds)]), true))
	}
	return p
}

// BenchmarkOpenCanaries times whole calls, from reading the body to the answer.
func BenchmarkOpenCanaries(b *testing.B) {
	few, many := watching(b, 10), watching(b, 10_000)
	for _, tt := range []struct {
		name string
		size int
		text func(int) string
	}{{"200B", 200, madeUpText}, {"100KB", 100_000, madeUpText}, {"100KB-picture", 100_000, madeUpPicture}} {
		bodies := make([]string, 10)
		for i := range bodies {
			bodies[i] = fmt.Sprintf(`{"model": "m", "messages": [{"role": "user", "content": "%s"}]}`, tt.text(tt.size))
		}
		b.Run(tt.name, func(b *testing.B) {
			var samples [2][]time.Duration
			for b.Loop() {
				for range 15 { // in turns, so that a busy moment hits both alike
					for i, p := range []*Provider{few, many} {
						began := time.Now()
						for _, body := range bodies {
							deliver(p, "/v1/chat/completions", body, "Authorization", "Bearer placeholder")
						}
						samples[i] = append(samples[i], time.Since(began)/time.Duration(len(bodies)))
					}
				}
			}
			median := func(of []time.Duration) float64 { return slices.Sorted(slices.Values(of))[len(of)/2].Seconds() }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(samples[1])/median(samples[0]), "times-the-cost")
			b.ReportMetric(median(samples[1])*1e6, "µs/call")
		})
	}
}
