//go:build unix

package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const chart = "../../deploy/chart"

var chartKeys = map[string]string{
	"gate-token": "placeholder-gate-1", "dashboard-token": "for-the-dashboard", "bus-token": "placeholder-bus-2", "api-key": "for-the-gateway",
}

func helm(t *testing.T, args ...string) *process {
	t.Helper()
	return startCommand(t, exec.Command(os.Getenv("MOCKRYX_TEST_HELM"), args...))
}

func needHelm(t *testing.T) {
	if os.Getenv("MOCKRYX_TEST_HELM") == "" {
		t.Skip("MOCKRYX_TEST_HELM names no helm; see task test:chart")
	}
	t.Parallel()
}

// askHTTP returns the status 0 if there is no answer.
func askHTTP(t testing.TB, method, url, authorization, body string) (status int, answer string) {
	got := askGate(t.Context(), method, url, body, "Authorization", authorization)
	return got.status, got.body
}

// An installation is what docs/gate.md has a user make: a scan's lock in a repository, and the chart rendered for it.
type installation struct {
	*kubelet
	gateway *chatGateway
	repo    string
	agent   pod
}

func install(t *testing.T, flags ...string) *installation {
	in := &installation{gateway: newChatGateway(t, "@this"), repo: t.TempDir()}
	suite := filepath.Join(in.repo, "suite")
	// The key's file is on the scanning machine only, and the config names it.
	key := writeFile(t, "key", chartKeys["api-key"])
	in.gateway.scan(t, "--write", suite, "--api-key-file", key).exits(0)
	config := filepath.Join(suite, "mockryx.yaml")
	files, err := filepath.Glob(filepath.Join(suite, "scenarios", "*"))
	agentMust(t, errors.Join(err, os.Remove(key)))
	scenarios := map[string]string{}
	for _, file := range files {
		scenarios[filepath.Base(file)] = readFile(t, file)
	}
	flags = append(flags, "--set", "image=example.com/mockryx:1,versionFrom=none", "--set-file", "config="+config, "--namespace", "mockryx")
	helm(t, append([]string{"lint", "--strict", chart}, flags...)...).exits(0)
	rendered := helm(t, append([]string{"template", "mockryx", chart}, flags...)...).exits(0).stdout.String()
	in.kubelet = newKubelet(t, readManifests(t, rendered), map[string]map[string]string{"Secret/mockryx": chartKeys, "ConfigMap/mockryx-scenarios": scenarios})
	return in
}

// recipe reads a recipe with its tokens filled in, and the chart's Service in it resolved.
func (in *installation) recipe(name string) string {
	fill := []string{"${MOCKRYX_GATE_TOKEN}", chartKeys["gate-token"], "${MOCKRYX_BUS_TOKEN}", chartKeys["bus-token"]}
	for _, port := range in.objects["Service/mockryx"].Get("spec.ports.#.port").Array() {
		fill = append(fill, "mockryx.mockryx:"+port.Raw, in.route("mockryx", port.Raw, in.agent))
	}
	return strings.NewReplacer(fill...).Replace(readFile(in.t, "../../deploy/recipes/"+name+".yaml"))
}

func (in *installation) shell(script string, env ...string) *process {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = in.repo, append(os.Environ(), env...)
	return startCommand(in.t, cmd).wait()
}

// The methods below do what each system does with its recipe, and return the exit code that it learns of.

func (in *installation) flagger(version string) int {
	hook := readManifests(in.t, in.recipe("flagger"))["Canary/gateway"].Get(`spec.analysis.webhooks.#(type=="pre-rollout")`)
	payload := fmt.Sprintf(`{"name":"gateway","namespace":"llm","phase":"Progressing","checksum":%q,"metadata":%s}`, version, hook.Get("metadata").Raw)
	status, answer := askHTTP(in.t, "POST", hook.Get("url").Str, "", payload)
	code := in.number(answer, "exit_code")
	if passes := status <= 202; passes != (code == 0) {
		in.t.Errorf("Flagger got %d %s", status, answer)
	}
	return code
}

func (in *installation) argoRollouts(version string) int {
	text := strings.NewReplacer("{{args.token}}", chartKeys["gate-token"], "{{args.version}}", version).Replace(in.recipe("argo-rollouts"))
	web := readManifests(in.t, text)["AnalysisTemplate/mockryx"].Get(`spec.metrics.#(successCondition=="result == 0").provider.web`)
	_, answer := askHTTP(in.t, web.Get("method").Str, web.Get("url").Str, web.Get(`headers.#(key=="Authorization").value`).Str, web.Get("jsonBody").Raw)
	return in.number(answer, strings.Trim(web.Get("jsonPath").Str, "{$.}"))
}

func (in *installation) argoCD(version string) int {
	t := in.t
	own := filepath.Dir(writeFile(t, "Chart.yaml", "{apiVersion: v2, name: gateway, version: 1.0.0}"))
	agentMust(t, errors.Join(os.Mkdir(own+"/templates", 0o700), os.WriteFile(own+"/templates/hook.yaml", []byte(in.recipe("argo-cd")), 0o600)))
	rendered := helm(t, "template", own, "--set-string", "revision="+version).exits(0).stdout.String()
	container := readManifests(t, rendered)["Job/mockryx-gate"].Get("spec.template.spec.containers.0")
	cmd := exec.Command("mockryx")
	for _, arg := range container.Get("args").Array() {
		cmd.Args = append(cmd.Args, arg.Str)
	}
	cmd.Env = []string{container.Get("env.0.name").Str + "=" + chartKeys[container.Get("env.0.valueFrom.secretKeyRef.key").Str]}
	return startCommand(t, cmd).wait().ProcessState.ExitCode()
}

func (in *installation) gitlab(version string) int {
	job := readManifests(in.t, in.recipe("gitlab"))["/"].Get("drills")
	p := in.shell(job.Get("script.0").Str, "CI_COMMIT_SHA="+version, "MOCKRYX_GATE_TOKEN="+chartKeys["gate-token"])
	readFile(in.t, filepath.Join(in.repo, job.Get("artifacts.reports.junit").Str))
	return p.ProcessState.ExitCode()
}

func (in *installation) github(string) int {
	steps := readManifests(in.t, readFile(in.t, "../../deploy/recipes/github.yaml"))["/"].Get("jobs.drills.steps")
	p := in.shell(steps.Get(`#(id=="drills").run`).Str, "MOCKRYX_API_KEY="+chartKeys["api-key"])
	sarif := readFile(in.t, filepath.Join(in.repo, steps.Get(`#(with.sarif_file).with.sarif_file`).Str))
	if file := gjson.Get(sarif, "runs.0.results.0.locations.0.physicalLocation.artifactLocation.uri"); file.Exists() {
		readFile(in.t, filepath.Join(in.repo, file.Str))
	}
	return p.ProcessState.ExitCode()
}

func (in *installation) flux(version string) int {
	objects := readManifests(in.t, in.recipe("flux"))
	provider, alert := objects["Provider/mockryx"].Get("spec"), objects["Alert/mockryx"].Get("spec")
	address := objects["Secret/"+provider.Get("secretRef.name").Str].Get("stringData.address").Str
	event := fmt.Sprintf(`{"involvedObject":%s,"severity":"info","reason":"Progressing","message":"Health check passed in 5s","metadata":{"environment":%s,"revision":%q}}`,
		alert.Get("eventSources.0").Raw, alert.Get("eventMetadata.environment").Raw, version)
	client := plainClient(in.t, address)
	agentMust(in.t, errors.Join(client.Publish(provider.Get("channel").Str, []byte(event)), client.Flush()))
	var latest string
	eventually(in.t, "the report of "+version, func() bool {
		latest = mockryx(in.t, "report", "--bus", address, "--format", "json", "latest", "--namespace", "").stdout.String()
		return gjson.Get(latest, "trigger.version").Str == version
	})
	return in.number(latest, "exit_code")
}

func (in *installation) number(text, path string) int {
	value := gjson.Get(text, path)
	if value.Type != gjson.Number {
		in.t.Fatalf("no %s in %s", path, text)
	}
	return int(value.Int())
}

// tells checks that each system learns of 0 while the gateway has its guard, and of 1 once that is gone.
func (in *installation) tells(systems map[string]func(version string) int) {
	in.t.Helper()
	for want, reads := range []string{"@this", "nothing"} {
		in.gateway.reads.Store(reads)
		for name, deploy := range systems {
			if got := deploy(fmt.Sprint(name, "-", want)); got != want {
				in.t.Errorf("%s learns of exit %d, want %d", name, got, want)
			}
		}
	}
}

func TestChartAndRecipes(t *testing.T) {
	needHelm(t)
	in := install(t)
	upstream := map[string]string{"provider": in.gateway.provider}
	in.agent = in.run("mockryx", upstream)
	if got := in.route("mockryx-provider", "4199", in.agent); got != in.gateway.provider {
		t.Errorf("the provider's Service leads to %s", got)
	}
	in.tells(map[string]func(string) int{"flagger": in.flagger, "rollouts": in.argoRollouts, "argocd": in.argoCD, "gitlab": in.gitlab, "flux": in.flux})

	in.agent.kill()
	in.tells(map[string]func(string) int{"github": in.github}) // it runs a provider of its own

	in.agent = in.run("mockryx", upstream)
	runs := "http://" + in.route("mockryx", "8080", in.agent) + "/api/runs"
	eventually(t, "a new pod to show the runs on the volume", func() bool {
		_, answer := askHTTP(t, "GET", runs, "Bearer "+chartKeys["dashboard-token"], "")
		return gjson.Get(answer, "total").Int() == 10
	})
	if status, _ := askHTTP(t, "GET", runs, "", ""); status != http.StatusUnauthorized {
		t.Errorf("without its token the dashboard answers %d", status)
	}
	mockryx(t, "report", "--bus", "nats://"+in.route("mockryx", "4222", in.agent), "latest").exits(2, "uthorization")
}

func TestChartWithReplicas(t *testing.T) {
	needHelm(t)
	in := install(t, "--set", "replicas=2", "--set", "bus.url="+startNATS(t).URL())
	provider := in.run("mockryx-provider", map[string]string{"provider": in.gateway.provider})
	in.agent = in.run("mockryx", nil)
	other := in.run("mockryx", nil)
	in.route("mockryx", "8080", provider, in.agent, other)
	if got := in.route("mockryx-provider", "4199", in.agent, other, provider); got != in.gateway.provider {
		t.Errorf("the provider's Service leads to %s", got)
	}
	in.tells(map[string]func(string) int{"flagger": in.flagger})
}

func TestChartRefusesBadValues(t *testing.T) {
	needHelm(t)
	for values, want := range map[string]string{
		"config=a,versionFrom=none":   "set image",
		"image=a,config=a":            "--set versionFrom=none",
		"image=a":                     "--set-file config=",
		"image=a,config=a,replicas=2": "needs your own NATS",
		"image=a,config=a,gatway=b":   "gatway",
		"image=a,config=a,bus.url=nats://u:p@nats.example.com": "put it in the Secret",
	} {
		helm(t, "template", chart, "--set", values).exits(1, want)
	}
}

// Argo Rollouts puts a Secret's value into its header as it is, and Go's client sends no header with a newline.
func TestChartTokenFromTheManualFitsAHeader(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("the manual makes its tokens with openssl")
	}
	t.Parallel()
	script := regexp.MustCompile(`(?m)^mkdir .*keys\n.*gate-token.*`).FindString(readFile(t, "../../docs/gate.md"))
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = t.TempDir()
	startCommand(t, cmd).exits(0)
	token := readFile(t, filepath.Join(cmd.Dir, "keys", "gate-token"))

	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	if status, answer := askHTTP(t, "POST", server.URL, "Bearer "+token, "{}"); token == "" || status != http.StatusOK {
		t.Errorf("the token %q gave %d %s", token, status, answer)
	}
}
