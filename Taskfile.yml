version: "3"

vars:
  CACHE: '{{env "XDG_CACHE_HOME" | default (print (env "HOME") "/.cache")}}/mockryx'

tasks:
  build:
    desc: Build bin/mockryx
    env: {CGO_ENABLED: "0"}
    cmd: go build -trimpath -o bin/ ./cmd/mockryx

  test:
    desc: Run the tests
    cmd: go test ./...

  test:race:
    desc: Run the tests under the race detector
    cmd: go test -race -timeout 30m ./...

  test:modules:
    desc: Run the tests that live in modules of their own, because their libraries are heavy
    cmd: for module in $(git ls-files '*/go.mod'); do (cd "$(dirname "$module")" && go test ./...) || exit 1; done

  test:litellm:
    desc: Drill and prove the real LiteLLM proxy, installed outside the checkout
    vars:
      VENV: "{{.CACHE}}/litellm-1.82.6"
    cmds:
      - test -x {{.VENV}}/bin/litellm || (python3 -m venv {{.VENV}} && {{.VENV}}/bin/pip install --quiet 'litellm[proxy]==1.82.6')
      - MOCKRYX_TEST_LITELLM={{.VENV}}/bin/litellm go test ./cmd/mockryx -run LiteLLM -count 1 -v

  lint:
    desc: Run golangci-lint and go vet on all code, tests too
    cmd: for module in $(git ls-files go.mod '*/go.mod'); do (cd "$(dirname "$module")" && golangci-lint run ./... && go vet ./...) || exit 1; done

  dist:
    desc: Build the release archives into dist/
    cmd: bash .ci/dist {{.CLI_ARGS}}
