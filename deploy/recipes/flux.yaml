# Flux announces each rollout on the bus. It waits for no answer, so this reports a gap and does not stop it.
# A Kustomization needs "wait: true" or healthChecks, or it announces nothing.
# These events count: a Kustomization's "Health check passed"; a HelmRelease's InstallSucceeded, UpgradeSucceeded
# and RollbackSucceeded; and ReconciliationSucceeded, unless it lists deleted objects.
apiVersion: v1
kind: Secret
metadata: {name: mockryx-bus, namespace: flux-system}
stringData:
  # Flux sends a NATS token only as part of the address. Fill it in at deploy time, or encrypt this Secret.
  address: nats://${MOCKRYX_BUS_TOKEN}@mockryx.mockryx:4222
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata: {name: mockryx, namespace: flux-system}
spec:
  type: nats
  channel: deploy.events.flux
  secretRef: {name: mockryx-bus}
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata: {name: mockryx, namespace: flux-system}
spec:
  providerRef: {name: mockryx}
  eventMetadata: {environment: staging}
  eventSources:
    - {kind: Kustomization, name: gateway} # or a HelmRelease; its name is the service, in its namespace
