package agent

import (
	"testing"
	"unicode/utf8"

	"mockryx/cmd/internal/storage"
)

func FuzzDeploy(f *testing.F) {
	for _, body := range []string{
		`{"service": "s", "environment": "e", "version": 1.10}`,
		`{"specversion": "1.0", "id": "1", "source": "ci", "type": "deploy", "data": {"service": "s", "environment": "e"}}`,
		`{"context": {"id": "1", "source": "ci", "type": "dev.cdevents.service.deployed.0.2.0"}, "subject": {"id": "s", "content": {"environment": {"id": "e"}}}}`,
		`{"involvedObject": {"name": "s"}, "reason": "ReconciliationSucceeded", "metadata": {"a/environment": "e", "revision": "r"}}`,
	} {
		f.Add([]byte(body), "")
		f.Add([]byte(body), "deploy")
	}
	f.Fuzz(func(t *testing.T, body []byte, binaryType string) {
		msg := new(storage.Delivery)
		msg.Body, msg.Stream = body, "DEPLOYS"
		if binaryType != "" {
			msg.Header = map[string][]string{"ce-specversion": {"1.0"}, "ce-id": {"1"}, "ce-source": {"ci"}, "ce-type": {binaryType}}
		}
		d, err := readDeploy(msg)
		if err != nil {
			return
		}
		// Whatever an event says, its names are text, and the keys made from it are ours.
		named := d.Service != "" && d.Environment != "" && utf8.ValidString(d.Service+d.Environment+d.Version)
		if !named || d.Source == "" || d.ID == "" || !runIDForm.MatchString(d.runID()) || !runIDForm.MatchString(d.lane()) {
			t.Fatalf("accepted %+v", d)
		}
	})
}
