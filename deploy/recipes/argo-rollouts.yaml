# Argo Rollouts promotes the preview only if its drills exit 0.
# It skips them for the first revision, for "promote --full", and for a return to a revision that is about to be scaled down.
# Install the chart with gateway=http://gateway-preview.llm:4000. The active Service still leads to the old revision.
# Set versionFrom=none too: the gateway does not know the hash that Rollouts sends.
# Rollouts passes any 2xx answer that is not JSON, such as a login page, so put no proxy between it and the gate.
# It needs the chart's token, with no newline at its end: kubectl -n llm create secret generic mockryx-gate --from-file keys/gate-token
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: mockryx, namespace: llm}
spec:
  args:
    - name: version
    - name: token
      valueFrom: {secretKeyRef: {name: mockryx-gate, key: gate-token}}
  metrics:
    - name: drills
      successCondition: result == 0 # a gap is a 200 too
      provider:
        web:
          method: POST
          url: http://mockryx.mockryx:8080/gate/argo
          timeoutSeconds: 600
          headers: [{key: Authorization, value: "Bearer {{args.token}}"}]
          jsonBody: {service: gateway, environment: staging, version: "{{args.version}}"}
          jsonPath: "{$.exit_code}"
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: gateway, namespace: llm}
spec:
  selector: {matchLabels: {app: gateway}}
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  strategy:
    blueGreen:
      activeService: gateway
      previewService: gateway-preview
      prePromotionAnalysis:
        templates: [{templateName: mockryx}]
        args: [{name: version, valueFrom: {podTemplateHashValue: Latest}}]
