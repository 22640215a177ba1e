package bench

import (
	"testing"
	"time"

	"mockryx/drill"
)

func BenchmarkSlowGateway(b *testing.B) {
	url := gateway(b, func(string) { time.Sleep(20 * time.Millisecond) })
	job := load(b, writeDrills(b, 200, 0), "--gateway", url)
	for b.Loop() {
		ours, serial := job.run(b, drill.Passed), bare(b, url, 200, 1, instantly)
		reportRatio(b, serial, ours, "times-faster")
		reportMS(b, ours, "ms")
	}
}

func BenchmarkTenThousandDrills(b *testing.B) {
	url := gateway(b, instantly)
	job := load(b, writeDrills(b, 10_000, 0), "--gateway", url)
	for b.Loop() {
		took := medians(9,
			func() time.Duration { return job.run(b, drill.Passed) },
			func() time.Duration { return bare(b, url, 10_000, job.Settings.Parallel, instantly) })
		reportRatio(b, took[0], took[1], "times-bare")
		reportMS(b, took[0], "ms")
	}
}
