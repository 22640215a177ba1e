# Flagger moves no traffic to a new revision until its drills exit 0. The revision that it finds at first is not drilled.
# Install the chart with gateway=http://gateway-canary.llm:4000. The Service "gateway" still leads to the old revision.
# Set versionFrom=none too: the gateway does not know Flagger's checksum.
# The service is this Canary's name, in its namespace. For one of the same name elsewhere, add a trigger with that namespace and its gateway.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: gateway, namespace: llm}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  provider: kubernetes
  service: {port: 4000}
  analysis:
    interval: 1m
    iterations: 1
    threshold: 2
    webhooks:
      - name: mockryx
        type: pre-rollout # confirm-rollout comes before the new revision runs
        url: http://mockryx.mockryx:8080/gate/flagger
        timeout: 10m
        metadata:
          environment: staging
          # Flagger sends no headers. Fill this in at deploy time, as with Flux's postBuild.substituteFrom.
          token: ${MOCKRYX_GATE_TOKEN}
