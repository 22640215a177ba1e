//go:build soak && unix

package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

const soakNodeVariable = "MOCKRYX_TEST_SOAK_NODE"

// With the path of a NATS config in its environment, the test binary is a NATS server.
func init() {
	config := os.Getenv(soakNodeVariable)
	if config == "" {
		return
	}
	opts, err := server.ProcessConfigFile(config)
	if err != nil {
		log.Fatal(err)
	}
	node, err := server.NewServer(opts)
	if err != nil {
		log.Fatal(err)
	}
	node.ConfigureLogger()
	node.Start()
	node.WaitForShutdown()
	os.Exit(0)
}

// A soakMember is one program of the fleet, through all of its lives.
type soakMember struct {
	*process
	name    string
	command func() *exec.Cmd
	links   []*soakLink // a client's to the nodes, or a node's to the other nodes
	down    bool        // killed, and not to be restarted yet
	lives   []*process
}

// A soakFleet is a NATS cluster and every Mockryx process that a gateway's operator runs.
type soakFleet struct {
	*agentBus
	servers, agents  []*soakMember
	bridge, provider *soakMember
	members          []*soakMember
	agentURLs        []string // agents[0] is never killed, so that growth has time to show
}

func startSoakFleet(t testing.TB, gateway *soakGateway) *soakFleet {
	f := &soakFleet{agentBus: &agentBus{t: t}}
	t.Cleanup(f.keepLogs)
	f.startCluster()
	f.provider = f.addClient("provider", "provider", "--listen", gateway.upstream)
	awaitListener(t, gateway.upstream)
	f.bridge = f.addClient("bridge", "bridge", "--state", filepath.Join(t.TempDir(), "state.json"), filepath.Dir(gateway.logPath))
	f.await("the bridge to be known", func() bool { return strings.Contains(f.bridge.output(), "now wait for this bridge") })
	config := writeFile(t, "mockryx.yaml", gateway.config(writeFile(t, "drills.yaml", soakDrills), writeFile(t, "lock.yaml", soakLock)))
	for _, name := range []string{"agent-0", "agent-1"} {
		address := freeAddress(t)
		member := f.addClient(name, "serve", "--config", config, "--http", address, "--gate-token-file", writeFile(t, "token", gateToken),
			"--header", soakCallerHeader+": "+name, "--timeout", soakTimeout.String(), "--settle", "200ms")
		f.agents, f.agentURLs = append(f.agents, member), append(f.agentURLs, "http://"+address)
		f.await(name+" to be ready", func() bool { return soakIsReady(address) })
	}
	return f
}

func soakIsReady(address string) bool {
	response, err := http.Get("http://" + address + "/readyz")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func (f *soakFleet) startCluster() {
	// Nodes dial the address that another advertises, which must not lead around the links.
	nowhere := strings.TrimPrefix(gatewayThat(f.t, http.NotFound), "http://")
	var nodes []*agentNode
	var routes []string
	for i := range 3 {
		nodes, routes = append(nodes, &agentNode{address: freeAddress(f.t)}), append(routes, freeAddress(f.t))
		f.servers = append(f.servers, &soakMember{name: fmt.Sprint("nats-", i)})
	}
	for i, member := range f.servers {
		var peers []string
		for j, peer := range f.servers {
			if i != j {
				link := startSoakLink(f.t, routes[j])
				member.links, peer.links = append(member.links, link), append(peer.links, link)
				peers = append(peers, "nats://"+link.address)
			}
		}
		config := writeFile(f.t, "nats.conf", fmt.Sprintf(
			"server_name: %s\nlisten: %q\njetstream {store_dir: %q}\ncluster {name: soak, listen: %q, advertise: %q, no_advertise: true, routes: [%q, %q]}\n",
			member.name, nodes[i].address, f.t.TempDir(), routes[i], nowhere, peers[0], peers[1]))
		member.command = func() *exec.Cmd { return soakNodeCommand(config) }
		f.add(member)
	}
	f.agentBus = joinAgentBus(f.t, "", nodes...)
	f.retry("a cluster that can place three replicas", func(ctx context.Context) error {
		_, err := f.js.CreateStream(ctx, jetstream.StreamConfig{Name: "WARM", Replicas: 3})
		return err
	})
}

func soakNodeCommand(config string) *exec.Cmd {
	if binary := os.Getenv("MOCKRYX_TEST_NATS_SERVER"); binary != "" {
		return exec.Command(binary, "-c", config)
	}
	cmd := exec.Command("mockryx")
	cmd.Env = append(os.Environ(), soakNodeVariable+"="+config)
	return cmd
}

// addClient starts a command that reaches the cluster only through links of its own.
func (f *soakFleet) addClient(name string, args ...string) *soakMember {
	member := &soakMember{name: name}
	var urls []string
	for _, node := range f.nodes {
		link := startSoakLink(f.t, node.address)
		member.links, urls = append(member.links, link), append(urls, "nats://"+link.address)
	}
	args = append(args, "--bus", strings.Join(urls, ","), "--stream-replicas", "3")
	member.command = func() *exec.Cmd { return exec.Command("mockryx", args...) }
	f.add(member)
	return member
}

func (f *soakFleet) add(m *soakMember) {
	f.members = append(f.members, m)
	f.launch(m)
}

func (f *soakFleet) launch(m *soakMember) {
	m.process = startCommand(f.t, m.command())
	m.lives = append(m.lives, m.process)
}

// await restarts, as a service manager would, whatever gives up meanwhile because it finds no bus at its start.
func (f *soakFleet) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(3 * patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("timed out waiting for %s", what)
		}
		for _, m := range f.members {
			select {
			case <-m.exited:
				f.revive(m)
			default:
			}
		}
	}
}

func (f *soakFleet) revive(m *soakMember) {
	if m.down {
		return
	}
	for _, sign := range []string{"ready for deploys", "following logs", "provider is listening", "goroutine "} {
		if m.ProcessState.Exited() && strings.Contains(m.output(), sign) {
			f.t.Errorf("%s ended by itself: %s", m.name, m.ProcessState)
			break
		}
	}
	f.launch(m)
}

// keepLogs writes what each process said to the folder that -artifacts keeps.
func (f *soakFleet) keepLogs() {
	for _, m := range f.members {
		for life, p := range m.lives {
			agentMust(f.t, os.WriteFile(filepath.Join(f.t.ArtifactDir(), fmt.Sprintf("%s.%03d.log", m.name, life)), []byte(p.output()), 0o600))
		}
	}
}
