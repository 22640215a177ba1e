package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"mockryx/cmd/internal/storage"
	"mockryx/drill"
)

func TestReadDeploy(t *testing.T) {
	const (
		keys    = `{"service":"gw","environment":"staging","version":"1.2"}`
		subject = `"subject":{"id":"gw","content":{"environment":{"id":"staging"},"artifactId":"pkg:oci/gw@1.2"}}`
		byPlace = " as D/7-5"
	)
	cloudEvent := func(kind, data string) string {
		return fmt.Sprintf(`{"specversion":"1.0","id":"e1","source":"ci","type":%q,"data":%s}`, kind, data)
	}
	flux := func(reason, metadata string) string {
		return fmt.Sprintf(`{"involvedObject":{"kind":"Kustomization","name":"gw"},"severity":"info","reason":%q,"metadata":{%s}}`, reason, metadata)
	}
	fluxSays := func(reason, message string) string {
		return strings.Replace(flux(reason, `"environment":"staging","revision":"ab"`), "{", fmt.Sprintf(`{"message":%q,`, message), 1)
	}
	tests := []struct {
		name   string
		header map[string][]string
		body   string
		want   string
	}{
		{"structured", nil, cloudEvent("deploy", keys), "gw staging 1.2 as ci/e1"},
		{"binary", map[string][]string{"Ce-Specversion": {"1.0"}, "ce-id": {"e1"}, "ce-source": {"ci"}, "ce-type": {"deploy"}}, keys, "gw staging 1.2 as ci/e1"},
		{"agent-event", nil, `{"schema":"s","ts":"2026-01-01T00:00:00Z","source":"ci","type":"deploy","agent_id":"a","data":` + keys + `}`, "gw staging 1.2" + byPlace},
		{"plain", nil, "\ufeff" + keys, "gw staging 1.2" + byPlace},
		{"plain with an identity", nil, `{"source":"ci","id":4,"service":"gw","environment":"staging","version":1.10}`, "gw staging 1.10 as ci/4"},
		{"plain with half of one", nil, `{"id":"gw","service":"gw","environment":"staging"}`, "gw staging " + byPlace},
		{"CDEvents deployed", nil, cloudEvent("dev.cdevents.service.deployed.0.2.0", "{"+subject+"}"), "gw staging pkg:oci/gw@1.2 as ci/e1"},
		{"CDEvents rolled back", nil, cloudEvent("dev.cdevents.service.rolledback.0.3.0", "{"+subject+"}"), "gw staging pkg:oci/gw@1.2 as ci/e1"},
		{"bare CDEvents", nil, `{"context":{"type":"dev.cdevents.service.upgraded.0.3.0","source":"cd","id":"x"},` + subject + `}`, "gw staging pkg:oci/gw@1.2 as cd/x"},
		{"Flux", nil, flux("ReconciliationSucceeded", `"environment":"staging","revision":"main@sha1:ab"`), "gw staging main@sha1:ab" + byPlace},
		{"Flux in a namespace", nil, strings.Replace(fluxSays("InstallSucceeded", ""), `"name"`, `"namespace":"llm","name"`, 1), "llm/gw staging ab" + byPlace},
		{"Flux with a group", nil, flux("ReconciliationSucceeded", `"env":"staging","kustomize.toolkit.fluxcd.io/revision":"ab"`), "gw staging ab" + byPlace},
		{"Flux healthy", nil, fluxSays("Progressing", "Health check passed in 5.03s"), "gw staging ab" + byPlace},
		{"Flux installed", nil, fluxSays("InstallSucceeded", "Helm install succeeded"), "gw staging ab" + byPlace},
		{"Flux upgraded", nil, fluxSays("UpgradeSucceeded", "Helm upgrade succeeded"), "gw staging ab" + byPlace},
		{"Flux rolled back", nil, fluxSays("RollbackSucceeded", "Helm rollback succeeded"), "gw staging ab" + byPlace},

		{"CDEvents removed", nil, cloudEvent("dev.cdevents.service.removed.0.2.0", "{"+subject+"}"), errNothingDeployed.Error()},
		{"Flux applied, not yet healthy", nil, fluxSays("Progressing", "Deployment/llm/gw configured"), errNothingDeployed.Error()},
		{"Flux deleted", nil, fluxSays("ReconciliationSucceeded", "Service/llm/gw deleted\nDeployment/llm/gw deleted"), errNothingDeployed.Error()},
		{"Flux uninstalled", nil, fluxSays("UninstallSucceeded", "Helm uninstall succeeded"), errNothingDeployed.Error()},
		{"another type", nil, cloudEvent("build", keys), errNothingDeployed.Error()},

		{"cut short", nil, keys[:len(keys)-1], "not JSON"},
		{"a CloudEvent without an id", nil, `{"specversion":"1.0","source":"ci","type":"deploy","data":` + keys + `}`, "not a CloudEvent"},
		{"Flux without an environment", nil, flux("ReconciliationSucceeded", ""), "no environment"},
		{"a service that is no text", nil, `{"service":{"a":1},"environment":"staging"}`, "no service"},
		{"an endless version", nil, strings.Replace(keys, "1.2", strings.Repeat("v", 1025), 1), "over 1024 bytes"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			d, err := readDeploy(&storage.Delivery{Header: tt.header, Body: []byte(tt.body), Stream: "D", Place: storage.Place{Sequence: 7, Time: time.Unix(0, 5)}})
			got := fmt.Sprintf("%s %s %s as %s/%s", d.FullName(), d.Environment, d.Version, d.Source, d.ID)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestOnePipelinesDeploysToTwoNamespacesAreTwoRuns(t *testing.T) {
	red := drill.Trigger{Source: "ci", ID: "7", Service: "gw", Namespace: "red", Environment: "staging"}
	blue := red
	if blue.Namespace = "blue"; RunID(red) == RunID(blue) {
		t.Error("they share a run id, so the second would never be drilled")
	}
}
