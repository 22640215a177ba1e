//go:build soak && unix

package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
)

// soakRound is about how many deploys there are to a storm.
const soakRound = 14

type soakCampaign struct {
	*soakFleet
	gateway  *soakGateway
	random   *rand.Rand
	injected map[string]int
	pending  chan soakTruth
	released int

	mu       sync.Mutex
	answered []soakDeploy
}

// TestSoak is the fault campaign that docs/evidence.md describes. The seed fixes the gateways' states
// and the faults, but not their timing. With -artifacts it keeps every process's log.
func TestSoak(t *testing.T) {
	t.Setenv("GOGC", "") // the agent's heap is measured
	deploys, seed := soakSetting(t, "MOCKRYX_TEST_SOAK_DEPLOYS", 500, 30), soakSetting(t, "MOCKRYX_TEST_SOAK_SEED", 1, 0)
	t.Logf("MOCKRYX_TEST_SOAK_DEPLOYS=%d MOCKRYX_TEST_SOAK_SEED=%d", deploys, seed)
	gateway := startSoakGateway(t)
	c := &soakCampaign{
		soakFleet: startSoakFleet(t, gateway), gateway: gateway,
		random: rand.New(rand.NewPCG(uint64(seed), 0)), injected: map[string]int{}, pending: make(chan soakTruth, deploys),
	}
	c.startPipelines()

	c.release(soakServices)
	c.awaitAnswers(0)
	before := c.usage()
	storms := drawSoakStorms(c.random, max(len(soakHarms), deploys/soakRound))
	for i, faults := range storms {
		round := (deploys - c.released) / (len(storms) - i)
		c.release(round - round/3)
		c.storm(faults)
		c.repeatAnOldDeploy()
		c.awaitAnswers(2)
		c.release(round / 3)
		c.awaitAnswers(2)
	}
	c.awaitAnswers(0)
	c.settle()

	c.checkPipelines()
	c.checkVerdicts()
	c.checkEvents()
	c.checkInjected()
	c.checkGrowth(before)
}

func soakSetting(t *testing.T, name string, fallback, least int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback)))
	if err != nil || n < least {
		t.Fatalf("%s must be a whole number, %d or more", name, least)
	}
	return n
}

func (c *soakCampaign) release(n int) {
	for range n {
		c.pending <- drawSoakTruth(c.random)
	}
	c.released += n
}

func (c *soakCampaign) answers() []soakDeploy {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answered
}

// awaitAnswers may leave some stragglers, which then meet the next storm.
func (c *soakCampaign) awaitAnswers(stragglers int) {
	c.t.Helper()
	c.await("deploys to be answered", func() bool { return len(c.answers()) >= c.released-stragglers })
}

// repeatAnOldDeploy announces a deploy again, whose gateway has moved on since.
func (c *soakCampaign) repeatAnOldDeploy() {
	old := c.answers()[c.random.IntN(soakServices)]
	const event = `{"specversion":"1.0","id":%q,"source":%q,"type":"deploy","data":{"service":%q,"namespace":%q,"environment":"staging"}}`
	body := fmt.Appendf(nil, event, old.ID, old.Source, old.Service, old.Namespace)
	c.retry("the bus to take a repeated deploy", func(ctx context.Context) error {
		_, err := c.js.Publish(ctx, "deploy.events.repeated", body)
		return err
	})
	c.injected["repeat deploy"]++
}
