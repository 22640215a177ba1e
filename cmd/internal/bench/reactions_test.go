package bench

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/drill"
)

func connect(b *testing.B, url string) *bus.Conn {
	conn, err := bus.Connect(b.Context(), bus.Options{URL: url})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(conn.Close)
	return conn
}

func reactingGateway(b *testing.B, to drill.Publisher, delay time.Duration) string {
	return gateway(b, func(runID string) {
		time.AfterFunc(delay, func() { must(b, to.Publish(b.Context(), reaction(runID))) })
	})
}

func BenchmarkReactions(b *testing.B) {
	const n, delay = 100, 50 * time.Millisecond
	path, busURL, drills := filepath.Join(b.TempDir(), "events.ndjson"), startBus(b), writeDrills(b, n, time.Minute)
	log, err := tail.OpenLog(path)
	if err != nil {
		b.Fatal(err)
	}
	defer log.Close()
	logging := reactingGateway(b, log, delay)
	byFile := load(b, drills, "--gateway", logging, "--watch-events", path)
	byBus := load(b, drills, "--gateway", reactingGateway(b, connect(b, busURL), delay), "--bus", busURL)
	poll := func(runID string) {
		for text, _ := os.ReadFile(path); !bytes.Contains(text, []byte(runID)); text, _ = os.ReadFile(path) {
			time.Sleep(200 * time.Millisecond)
		}
	}
	for b.Loop() {
		serial := bare(b, logging, n, 1, poll)
		reportRatio(b, serial, byBus.run(b, drill.Passed), "times-faster-by-bus")
		reportRatio(b, serial, byFile.run(b, drill.Passed), "times-faster-by-file")
	}
}

func BenchmarkMissingReactions(b *testing.B) {
	const window = time.Second
	job := load(b, writeDrills(b, 20, window), "--gateway", gateway(b, instantly), "--bus", startBus(b))
	for b.Loop() {
		reportRatio(b, job.run(b, drill.Failed), window, "windows")
	}
}

// BenchmarkDecision times one event from its publishing to the end of the drill that waits for it.
func BenchmarkDecision(b *testing.B) {
	const n, pause = 1000, 2 * time.Millisecond // the pause lets the wait begin
	for b.Loop() {
		ours, baseline := decisions(b, n, pause)
		reportRatio(b, percentile(ours, 99), percentile(baseline, 99), "times-bare-p99")
		reportMS(b, percentile(ours, 99), "ms-p99")
	}
}

// decisions takes turns between a drill and a bare ordered consumer, each on a bus of its own.
func decisions(b *testing.B, n int, pause time.Duration) (ours, baseline []time.Duration) {
	bareBus := connect(b, startBus(b))
	js, err := jetstream.New(bareBus.NATS())
	must(b, err)
	consumer, err := js.OrderedConsumer(b.Context(), "AGENT_EVENTS", jetstream.OrderedConsumerConfig{})
	must(b, err)
	published, handled := make(chan time.Time, 1), make(chan time.Duration)
	consuming, err := consumer.Consume(func(jetstream.Msg) { handled <- time.Since(<-published) })
	must(b, err)
	defer consuming.Stop()
	publishSoon := func(to *bus.Conn, runID string) {
		time.AfterFunc(pause, func() {
			published <- time.Now()
			_ = to.Publish(b.Context(), reaction(runID)) // a lost event fails the drill
		})
	}

	busURL := startBus(b)
	service := connect(b, busURL)
	job := load(b, writeDrills(b, n, time.Minute), "--gateway", gateway(b, func(runID string) { publishSoon(service, runID) }), "--bus", busURL)
	for i := range job.Drills {
		job.Drills[i].Serial = true
	}
	job.Progress = func(done, _ int) {
		if done > 0 {
			ours = append(ours, time.Since(<-published))
			publishSoon(bareBus, time.Now().String())
			baseline = append(baseline, <-handled)
		}
	}
	job.run(b, drill.Passed)
	return ours, baseline
}
