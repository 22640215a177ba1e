package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/storage"
	"mockryx/drill"
	"mockryx/envelope"
	"mockryx/internal/decode"
)

const (
	deployType = "deploy"

	// maxName bounds a deploy's service, namespace, environment and version, in bytes.
	maxName = 1024
)

// errNothingDeployed is a well-formed event about something else.
var errNothingDeployed = errors.New("the event reports no deploy")

// A deploy is all that is taken from an event. Its fields are only matched, hashed and shown.
type deploy struct {
	drill.Trigger
	at time.Time // when the bus stored it
}

// runID takes in the lane, because one pipeline easily gives the same id to its deploys of two services.
func (d deploy) runID() string { return "mockryx-" + digest(d.Source, d.ID, d.lane()) }

// lane stands for the deploys that share a baseline.
func (d deploy) lane() string { return digestIn(d.Namespace, d.Service, d.Environment) }

// bareLane is the lane that it would have with no namespace.
func (d deploy) bareLane() string { return digest(d.Service, d.Environment) }

func readDeploy(msg *storage.Delivery) (deploy, error) {
	t, err := parseDeploy(msg.Header, decode.TrimMark(msg.Body))
	if err != nil {
		return deploy{}, err
	}
	if t.Source == "" || t.ID == "" {
		t.Source, t.ID = msg.Stream, fmt.Sprintf("%d-%d", msg.Sequence, msg.Time.UnixNano())
	}
	if u, err := url.Parse(t.Source); err == nil && u.User != nil {
		u.User = nil // the source is shown, and may be a CI server's URL with its credential
		t.Source = u.String()
	}
	t.Kind = deployType
	return deploy{t, msg.Time}, checkNames(t)
}

func checkNames(t drill.Trigger) error {
	switch {
	case t.Service == "":
		return errors.New("the deploy names no service")
	case t.Environment == "":
		return errors.New("the deploy names no environment")
	case max(len(t.Service), len(t.Namespace), len(t.Environment), len(t.Version)) > maxName:
		return fmt.Errorf("the deploy's service, namespace, environment or version is over %d bytes", maxName)
	}
	return nil
}

func parseDeploy(header map[string][]string, body []byte) (drill.Trigger, error) {
	e, err := envelope.Decode(header, body)
	if err == nil {
		t, err := fromTyped(e.Type, gjson.ParseBytes(e.Data))
		t.Source, t.ID = e.Source, e.ID
		return t, err
	}
	// This check limits the depth, where gjson's would take a stack frame for each bracket.
	if err := json.Unmarshal(body, new(json.RawMessage)); err != nil {
		return drill.Trigger{}, fmt.Errorf("the event is not JSON: %w", err)
	}
	switch plain := gjson.ParseBytes(body); {
	case plain.Get("specversion").Exists(), plain.Get("schema").Exists() && plain.Get("data").Exists():
		return drill.Trigger{}, err
	case plain.Get("involvedObject").Exists():
		return fromFlux(plain)
	case plain.Get("context.type").Exists():
		t, err := fromTyped(text(plain, "context.type"), plain)
		t.Source, t.ID = text(plain, "context.source"), text(plain, "context.id")
		return t, err
	default:
		t := fromKeys(plain)
		t.Source, t.ID = text(plain, "source"), text(plain, "id")
		return t, nil
	}
}

func fromTyped(kind string, data gjson.Result) (drill.Trigger, error) {
	if kind == deployType {
		return fromKeys(data), nil
	}
	for _, predicate := range []string{"deployed", "upgraded", "rolledback"} {
		// A version of the specification follows the predicate.
		if strings.HasPrefix(kind, "dev.cdevents.service."+predicate+".") {
			return drill.Trigger{
				Service:     text(data, "subject.id"),
				Environment: text(data, "subject.content.environment.id"),
				Version:     text(data, "subject.content.artifactId"),
			}, nil
		}
	}
	return drill.Trigger{}, errNothingDeployed
}

func fromKeys(data gjson.Result) drill.Trigger {
	return drill.Trigger{
		Service: text(data, "service"), Namespace: text(data, "namespace"),
		Environment: text(data, "environment"), Version: text(data, "version"),
	}
}

func fromFlux(event gjson.Result) (drill.Trigger, error) {
	if text(event, "severity") == "error" || !fluxRolledOut(text(event, "reason"), text(event, "message")) {
		return drill.Trigger{}, errNothingDeployed
	}
	// A key may have an API group and a slash before it.
	metadata := func(key string) string { return cmp.Or(text(event, "metadata."+key), text(event, "metadata.*/"+key)) }
	return drill.Trigger{
		Service:     text(event, "involvedObject.name"),
		Namespace:   text(event, "involvedObject.namespace"),
		Environment: cmp.Or(metadata("environment"), metadata("env")),
		Version:     metadata("revision"),
	}, nil
}

// fluxPruned fits the list of objects that Flux sends when a Kustomization is deleted.
var fluxPruned = regexp.MustCompile(`(?m)^\S+/\S+ (deleted|skipped)$`)

// fluxRolledOut reports whether a revision now runs. A Kustomization's event has the reason
// that its Ready condition has at that moment, so only the message tells what happened.
func fluxRolledOut(reason, message string) bool {
	switch reason {
	case "InstallSucceeded", "UpgradeSucceeded", "RollbackSucceeded": // of a HelmRelease
		return true
	case "Progressing":
		return strings.HasPrefix(message, "Health check passed")
	case "ReconciliationSucceeded":
		return !fluxPruned.MatchString(message)
	}
	return false
}

// text returns a string, or a number as it was written: version 1.10 is not 1.1.
func text(object gjson.Result, path string) string {
	value := object.Get(path)
	if value.Type == gjson.Number {
		return value.Raw
	}
	return strings.TrimSpace(strings.ToValidUTF8(value.Str, "\ufffd"))
}
