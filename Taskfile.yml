version: "3"

vars:
  CACHE: '{{env "XDG_CACHE_HOME" | default (print (env "HOME") "/.cache")}}/mockryx'
  LITELLM: "{{.CACHE}}/litellm-1.108.22/bin/litellm"
  PRESIDIO: "{{.CACHE}}/presidio-2.2.366"
  PORTKEY: "{{.CACHE}}/portkey-1.15.2"
  # Without -trimpath each copy would miss the build cache. With these flags it shares that of the task build.
  PROVE: >-
    CGO_ENABLED=0 GOFLAGS="$(go env GOFLAGS) -trimpath -vet=off"
    bin/mockryx prove --ignore bin --ignore dist --mutant-timeout 20m --expect '^\s*--- FAIL'

tasks:
  build:
    desc: Build bin/mockryx
    run: once
    env: {CGO_ENABLED: "0"}
    cmd: go build -trimpath -o bin/ ./cmd/mockryx

  test:
    desc: Run the tests
    cmd: go test ./...

  test:all:
    desc: Run every test once, with those that repeat a costly run for many faults
    cmds: [task: test:plain, task: test:race]

  test:plain:
    desc: The part of test:all that runs without the race detector
    silent: true
    vars: &split
      # The tests of what runs side by side. The detector makes a test several times slower, so the others go without it.
      RACED:
        sh: >-
          git grep -h '^func Test' --
          bus internal cmd/internal ':!cmd/internal/prove' ':!*/scan/*_test.go' ':!*/properties_test.go'
          cmd/mockryx/agent_* cmd/mockryx/bridge_* cmd/mockryx/{dashboard,metrics,pause,run,transport}_test.go
          | sed 's/^func //; s/(.*//' | paste -s -d '|' -
      SEARCHES: Test(AnInterruptedSearch|ALateLeak|APassingRateLimit|AGuardThatIsSkippedUnderLoad|AMaskThatAnother|ASuiteMoves).*
    cmd: MOCKRYX_TEST_ALL=1 MOCKRYX_TEST_FAULTS=3 go test -timeout 30m -skip '^({{.RACED}}|{{.SEARCHES}})$' ./...

  test:race:
    desc: The part of test:all that runs under the race detector
    silent: true
    vars: *split
    cmd: MOCKRYX_TEST_ALL=1 CGO_ENABLED=1 go test -race -parallel 2 -timeout 30m -run '^({{.RACED}}|{{.SEARCHES}})$' ./...

  test:modules:
    desc: Run the tests that live in modules of their own, because their libraries are heavy
    cmd: for module in $(git ls-files '*/go.mod'); do (cd "$(dirname "$module")" && go test ./...) || exit 1; done

  pip:
    internal: true
    status: ["test -f {{.CACHE}}/{{.NAME}}/installed"]
    cmds:
      - '{{.PYTHON | default "python3"}} -m venv {{.CACHE}}/{{.NAME}}'
      - "{{.CACHE}}/{{.NAME}}/bin/pip install --quiet {{.PACKAGES}}"
      - touch {{.CACHE}}/{{.NAME}}/installed

  install:litellm:
    internal: true
    cmd: {task: pip, vars: {NAME: litellm-1.108.22, PACKAGES: "'litellm[proxy]==1.108.22' detect-secrets==1.5.0"}}

  # PyPI does not have spaCy's model.
  install:presidio:
    internal: true
    status: ["test -f {{.PRESIDIO}}/installed"]
    cmds:
      - micromamba create -q -y -p {{.PRESIDIO}} -c conda-forge python=3.11 pip spacy-model-en_core_web_sm=3.8.0
      - "{{.PRESIDIO}}/bin/pip install --quiet presidio-analyzer==2.2.366 presidio-anonymizer==2.2.366"
      - touch {{.PRESIDIO}}/installed

  npm:
    internal: true
    status: ["test -d {{.DIR}}/node_modules"]
    cmds:
      - mkdir -p {{.DIR}} && cp {{.FROM}}/package.json {{.DIR}}
      - npm install --prefix {{.DIR}} --silent --ignore-scripts --no-audit --no-fund

  install:portkey:
    internal: true
    cmd: {task: npm, vars: {DIR: "{{.PORTKEY}}", FROM: cmd/mockryx/testdata/portkey}}

  gateways:
    desc: Scan four real gateways and drill a fifth, installed outside the checkout, and rewrite the table in docs/evidence.md; needs Node, Python 3.12 and micromamba
    deps: [install:litellm, install:presidio, install:portkey]
    env:
      MOCKRYX_TEST_PRESIDIO: "{{.PRESIDIO}}/bin/python"
      MOCKRYX_TEST_LITELLM: "{{.LITELLM}}"
      MOCKRYX_TEST_PORTKEY: "{{.PORTKEY}}"
      MOCKRYX_TEST_NEMO: "{{.CACHE}}/nemo-0.24.1/bin/python"
      MOCKRYX_TEST_SHIELD: "{{.CACHE}}/llm-shield-proxy-1.7.0/bin/llm-shield-proxy"
      MOCKRYX_TEST_CONTEXTFORGE: "{{.CACHE}}/contextforge-1.1.0/bin"
      MOCKRYX_TEST_TABLE: "{{.ROOT_DIR}}/docs/evidence.md"
    cmds:
      - {task: pip, vars: {NAME: nemo-0.24.1, PACKAGES: "'nemoguardrails[server]==0.24.1'"}}
      - {task: pip, vars: {NAME: llm-shield-proxy-1.7.0, PACKAGES: llm-shield-proxy==1.7.0}}
      - {task: pip, vars: {NAME: contextforge-1.1.0, PYTHON: python3.12, PACKAGES: "'mcp-contextforge-gateway[plugins]==1.1.0'"}}
      - go test ./cmd/mockryx -run '^TestGateways$|^TestNeMo|^TestContextForge' -count 1 -timeout 3h -v

  test:litellm:
    desc: Drill, scan and prove the real LiteLLM proxy, and run the tutorial on it; needs micromamba
    deps: [install:litellm, install:presidio]
    env: {MOCKRYX_TEST_LITELLM: "{{.LITELLM}}", MOCKRYX_TEST_PRESIDIO: "{{.PRESIDIO}}/bin/python"}
    cmd: go test ./cmd/mockryx -run ^TestLiteLLM -count 1 -timeout 3h -v

  test:tutorial:
    desc: Run the tutorial on the real LiteLLM proxy
    deps: [install:litellm]
    cmd: MOCKRYX_TEST_LITELLM={{.LITELLM}} go test ./cmd/mockryx -run '^TestLiteLLMTutorial$' -count 1 -timeout 30m

  test:portkey:
    desc: Drill and scan the real Portkey gateway
    deps: [install:portkey]
    cmd: MOCKRYX_TEST_PORTKEY={{.PORTKEY}} go test ./cmd/mockryx -run ^TestPortkey -count 1 -timeout 30m -v

  test:agents:
    desc: Drill agents written with openai-agents, pydantic-ai, LangGraph under three tracers, and the Vercel AI SDK; needs Node
    env:
      MOCKRYX_TEST_AGENTS: "{{.CACHE}}/agents/bin/python"
      MOCKRYX_TEST_LANGGRAPH: "{{.CACHE}}/langgraph-1.3.6/bin/python"
      MOCKRYX_TEST_VERCEL: "{{.CACHE}}/vercel-ai-6"
    cmds:
      - {task: pip, vars: {NAME: agents, PACKAGES: -r cmd/mockryx/testdata/agents/requirements.txt}}
      - {task: pip, vars: {NAME: langgraph-1.3.6, PACKAGES: -r cmd/mockryx/testdata/agents/requirements-langgraph.txt}}
      - {task: npm, vars: {DIR: "{{.CACHE}}/vercel-ai-6", FROM: cmd/mockryx/testdata/agents}}
      - go test ./cmd/mockryx -run RealAgents -count 1 -timeout 20m -v

  test:search:
    desc: Plant 200 random faults for a scan to name, and scan every planted gateway of the corpus
    cmds:
      - MOCKRYX_TEST_FAULTS=200 go test ./cmd/internal/scan -run PlantedFault -count 1 -timeout 60m
      - MOCKRYX_TEST_SCAN_ALL=1 go test -tags corpus ./cmd/internal/corpus -run ^TestScan$ -count 1 -parallel 4 -timeout 90m -v

  test:corpus:
    desc: Run the pack against planted gateways, faulty and sound
    cmd: go test -tags corpus ./cmd/internal/corpus -count 1 -parallel 12 -timeout 20m

  test:peer:
    desc: Score pii-leak-benchmark and the pack on the planted gateways that both can drill, and compare their cuts a second
    env: {MOCKRYX_TEST_PEER: "{{.CACHE}}/pii-leak-benchmark-0.6.0/bin"}
    cmds:
      - {task: pip, vars: {NAME: pii-leak-benchmark-0.6.0, PACKAGES: pii-leak-benchmark==0.6.0}}
      - go test -tags corpus ./cmd/internal/corpus -run ^TestPeer -bench Cuts -benchtime 1x -count 1 -parallel 8 -timeout 60m -v

  test:chart:
    desc: Lint and render the Helm chart, and start the binary from it and from each recipe; needs helm
    cmd: MOCKRYX_TEST_HELM=helm go test ./cmd/mockryx -run '^TestChart' -count 1 -timeout 10m

  compat:
    desc: Check this tree against the releases, which it builds from git history once
    cmd: go test -tags compat ./cmd/mockryx -run '^TestCompat$' -count 1 -timeout 20m -v

  lint:
    desc: Run golangci-lint and go vet on all code, tests too
    # Its cache holds absolute paths, so one from another checkout gives stale findings.
    env: {GOLANGCI_LINT_CACHE: "{{.CACHE}}/lint/{{sha1sum .ROOT_DIR}}"}
    cmd: for module in $(git ls-files go.mod '*/go.mod'); do (cd "$(dirname "$module")" && golangci-lint run --build-tags soak,compat,corpus,prove ./... && go vet -tags soak,compat,corpus,prove ./...) || exit 1; done

  prove:
    desc: Delete each marked refusal of the loader, the judge and the correlator, and see our tests notice
    deps: [prove:pure, prove:live]

  # Each mutant is built and tested twice, so it meets only the quick tests that are nearest to it.
  prove:pure:
    desc: The part of prove that only computes
    deps: [build]
    cmds:
      - |
        for package in $(git grep -l FAIL-CLOSED -- 'drill/internal/*.go' | xargs -n 1 dirname | sort -u); do
          {{.PROVE}} --test "go test -failfast ./$package" $(git grep -l FAIL-CLOSED -- "$package" | sed 's/^/--file /') || exit 1
        done
      - >-
        {{.PROVE}} --test 'go test -failfast ./drill -skip Holes'
        $(git grep -l FAIL-CLOSED -- ':(glob)drill/*.go' ':!drill/rounds.go' | sed 's/^/--file /')
      - >-
        {{.PROVE}} --test 'go test -failfast ./drill/scenario'
        $(git grep -l FAIL-CLOSED -- drill/scenario internal/strictyaml | sed 's/^/--file /')

  prove:live:
    desc: The part of prove that runs servers
    deps: [build]
    cmds:
      - "{{.PROVE}} --test 'go test -failfast ./cmd/internal/drilltest -run ProviderAsWitness' --file drill/rounds.go"
      - "{{.PROVE}} --test 'go test -failfast ./bus -run Conformance' --file bus/correlator.go --file bus/inlet.go"
      - go test -tags prove ./cmd/mockryx -run ProveDemoWithThePack -count 1 -timeout 30m

  bench:
    desc: Measure each benchmark beside its baseline, and print the ratios
    cmds:
      - go test ./cmd/internal/bench -run '^$' -bench . -benchtime 1x -timeout 90m
      - go test ./bus -run '^$' -bench . -benchtime 10x
      - go test ./cmd/internal/provider -run '^$' -bench OpenCanaries -benchtime 1x
      - go test ./drill -run '^$' -bench Holes -benchtime 1x

  soak:
    desc: Run the seeded fault campaign; MOCKRYX_TEST_SOAK_DEPLOYS and MOCKRYX_TEST_SOAK_SEED change it
    cmd: go test -tags soak ./cmd/mockryx -run Soak -count 1 -timeout 60m -v

  fuzz:
    desc: Run each fuzz target for FUZZTIME
    cmd: |
      for file in $(git grep -l '^func Fuzz' -- '*_test.go'); do
        for target in $(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' "$file"); do
          go test "./$(dirname "$file")" -run '^$' -fuzz "^$target$" -fuzzminimizetime 1x -fuzztime {{.FUZZTIME | default "3m"}} || exit 1
        done
      done

  dist:
    desc: Build the release archives into dist/
    cmd: bash .ci/dist {{.CLI_ARGS}}
