package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/envelope"
)

const triggerSource = "mockryx/trigger"

// NewDeploy gives a deploy an identity that no other has, so that no earlier report can answer it.
func NewDeploy(service, environment, version string) drill.Trigger {
	return drill.Trigger{
		Kind: deployType, Source: triggerSource, ID: rand.Text(),
		Service: strings.TrimSpace(service), Environment: strings.TrimSpace(environment), Version: strings.TrimSpace(version),
	}
}

// RunID returns the id of the run that answers a deploy.
func RunID(t drill.Trigger) string { return deploy{Trigger: t}.runID() }

// Announce publishes a deploy, and returns once the bus has stored it.
func Announce(ctx context.Context, conn *bus.Conn, s config.Settings, t drill.Trigger) error {
	if err := checkNames(t); err != nil {
		return err
	}
	queue, err := storage.NewQueue(conn, s.DeployStream, s.DeploySubject)
	if err != nil {
		return err
	}
	data, err := deployData(t)
	if err != nil {
		return err
	}
	return queue.Add(ctx, envelope.Event{ID: t.ID, Source: t.Source, Type: deployType, Time: time.Now().UTC(), Data: data}, subjectNames(t)...)
}

// subjectNames give each lane a subject of its own.
func subjectNames(t drill.Trigger) []string {
	if t.Namespace == "" {
		return []string{t.Environment, t.Service}
	}
	return []string{t.Environment, t.Service, t.Namespace}
}

func deployData(t drill.Trigger) ([]byte, error) {
	data := map[string]string{"service": t.Service, "environment": t.Environment, "version": t.Version}
	if t.Namespace != "" {
		data["namespace"] = t.Namespace
	}
	return json.Marshal(data)
}
