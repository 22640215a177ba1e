# Your build of the Dockerfile, with its tag or digest. Required.
image: ""
imagePullSecrets: []

# The text of mockryx.yaml: --set-file config=suite/mockryx.yaml. Required.
config: ""
# The ConfigMap that holds the files of suite/scenarios.
scenarios: mockryx-scenarios

# The gateway to drill, if not the config's. For a gate before promotion, this is the canary or preview Service.
gateway: ""
# The environments that this gateway answers for. Empty leaves it to the config's triggers.
environments: [staging]
# "none" checks no version, for deploys that are announced only after their rollout. Empty needs version_from in the config.
versionFrom: ""
# More flags of serve, such as [--ready-path, /health/liveliness].
args: []

# A Secret with gate-token, dashboard-token and, for the embedded bus, bus-token.
# Each of its keys is a file in /etc/mockryx/keys, which the config may name.
secret: mockryx
# The key of that Secret which holds the gateway's API key. Empty sends none.
apiKey: api-key

# Names by which the dashboard is reached, besides the Service's own and localhost.
dashboardHosts: []

# More than one needs bus.url.
replicas: 1

bus:
  # Your own NATS, with no password in it. Empty runs the embedded bus on a volume.
  url: ""
  # Flags for your own NATS, such as [--bus-creds, /etc/mockryx/keys/nats.creds, --stream-replicas, "3"].
  args: []

# The embedded bus's volume. It outlives helm uninstall, since it holds the baselines.
storage:
  size: 2Gi
  className: ""

# The request covers the search of one lock. Each further one at the same time takes about 130 MiB, and --deploys allows eight.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
