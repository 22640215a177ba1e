package bench

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/agent"
	"mockryx/config"
	"mockryx/drill"
)

var deploySettings = config.Settings{DeployStream: "DEPLOY_EVENTS", DeploySubject: "deploy.events"}

func serve(b *testing.B, binary string, args ...string) (stop func() time.Duration) {
	return startAgent(b, serveCommand(b, binary, args...))
}

func serveCommand(b *testing.B, binary string, args ...string) *exec.Cmd {
	return exec.CommandContext(b.Context(), binary, append([]string{"serve", "--environment", "staging"}, args...)...)
}

// startAgent returns once the agent is ready. stop returns the CPU time that it took.
func startAgent(b *testing.B, cmd *exec.Cmd) (stop func() time.Duration) {
	cmd.Env = append(cmd.Environ(), "MOCKRYX_VERSION_FROM=none") // a release would refuse the flag
	log, err := cmd.StderrPipe()
	must(b, err)
	must(b, cmd.Start())
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "ready for deploys"); {
		if !lines.Scan() {
			b.Fatalf("the agent ended: %v", cmd.Wait())
		}
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(io.Discard, log)
	}()
	return func() time.Duration {
		must(b, cmd.Process.Signal(syscall.SIGTERM))
		<-drained
		must(b, cmd.Wait())
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
}

// announce spreads n deploys, each of a new version, over the services.
func announce(b *testing.B, conn *bus.Conn, n, services int) (deploys []drill.Trigger) {
	for i := range n {
		deploy := agent.NewDeploy(fmt.Sprint("service-", i%services), "staging", fmt.Sprint(i))
		must(b, agent.Announce(b.Context(), conn, deploySettings, deploy))
		deploys = append(deploys, deploy)
	}
	return deploys
}

// awaitHeld wants each of the deploys to hold.
func awaitHeld(b *testing.B, conn *bus.Conn, deploys []drill.Trigger) {
	for _, deploy := range deploys {
		report, err := agent.Await(b.Context(), conn, deploySettings, deploy, 5*time.Minute)
		if err != nil || report.Verdict != drill.VerdictHeld {
			b.Fatalf("%+v: %+v, %v", deploy, report, err)
		}
	}
}

func BenchmarkFiftyServices(b *testing.B) {
	busURL, url := startBus(b), gateway(b, func(runID string) {
		if runID != "" { // not the question for readiness
			time.Sleep(time.Second)
		}
	})
	conn := connect(b, busURL)
	defer serve(b, build(b), writeDrills(b, 1, 0), "--bus", busURL, "--gateway", url)()
	deploy := func(services int) func() time.Duration {
		return func() time.Duration {
			began := time.Now()
			awaitHeld(b, conn, announce(b, conn, services, services))
			return time.Since(began)
		}
	}
	for b.Loop() {
		took := medians(3, deploy(50), deploy(1))
		reportRatio(b, took[0], took[1], "times-one")
		reportMS(b, took[0], "ms")
	}
}

// BenchmarkBacklog queues deploys while the agent is stopped. The CPU time is the agent's
// and this process's, which holds the bus and the gateway.
func BenchmarkBacklog(b *testing.B) {
	binary, drills, url := build(b), writeDrills(b, 1, 0), gateway(b, instantly)
	for _, shape := range []struct {
		name     string
		services int
	}{{"of one service", 1}, {"of a service each", 800}} {
		b.Run(shape.name, func(b *testing.B) {
			catchUp := func(n int) func() time.Duration {
				return func() time.Duration {
					busURL := startBus(b)
					conn, args := connect(b, busURL), []string{drills, "--bus", busURL, "--gateway", url}
					serve(b, binary, args...)() // only deploys after the first start are owed an answer
					services := min(n, shape.services)
					deploys := announce(b, conn, n, services)
					before := ownCPU(b)
					stop := serve(b, binary, args...)
					awaitHeld(b, conn, deploys[n-services:]) // a service's deploys are answered in order
					return stop() + ownCPU(b) - before
				}
			}
			for b.Loop() {
				took := medians(5, catchUp(800), catchUp(100))
				reportRatio(b, took[0], took[1], "times-the-CPU")
				reportMS(b, took[0], "CPU-ms")
			}
		})
	}
}

func ownCPU(b *testing.B) time.Duration {
	var u syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
