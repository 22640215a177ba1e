{{- $name := include "mockryx.name" . }}
{{- $embedded := not .Values.bus.url }}
{{- if and $embedded (gt (int .Values.replicas) 1) }}
{{- fail "more than one replica needs your own NATS: set bus.url" }}
{{- end }}
{{- if contains "@" .Values.bus.url }}
{{- fail "bus.url would show its password to every reader of the pod: put it in the Secret, and name the file in bus.args" }}
{{- end }}

{{- $args := list "serve" "suite/scenarios" "--config" "/etc/mockryx/config/mockryx.yaml" "--http" "0.0.0.0:8080" }}
{{- $args = concat $args (list "--gate-token-file" "/etc/mockryx/keys/gate-token" "--dashboard-token-file" "/etc/mockryx/keys/dashboard-token") }}
{{- $local := print $name "." .Release.Namespace }}
{{- range concat (list $name $local (print $local ".svc") (print $local ".svc.cluster.local")) .Values.dashboardHosts }}
{{- $args = concat $args (list "--dashboard-host" .) }}
{{- end }}
{{- range .Values.environments }}
{{- $args = concat $args (list "--environment" .) }}
{{- end }}
{{- with .Values.gateway }}
{{- $args = concat $args (list "--gateway" .) }}
{{- end }}
{{- if .Values.versionFrom }}
{{- $args = concat $args (list "--version-from" .Values.versionFrom) }}
{{- else if and .Values.config (not (regexMatch "(?m)^[^#\\n]*version_from" .Values.config)) }}
{{- fail "put version_from in the config, or pass --set versionFrom=none if a deploy is announced only after its rollout has finished" }}
{{- end }}
{{- with .Values.apiKey }}
{{- $args = concat $args (list "--api-key-file" (print "/etc/mockryx/keys/" .)) }}
{{- end }}
{{- if $embedded }}
{{- $args = concat $args (list "--provider-listen" "0.0.0.0:4199" "--bus-listen" "0.0.0.0:4222") }}
{{- $args = concat $args (list "--bus-token-file" "/etc/mockryx/keys/bus-token" "--data-dir" "/var/lib/mockryx/bus") }}
{{- else }}
{{- $args = concat $args (list "--bus" .Values.bus.url) .Values.bus.args }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "mockryx.labels" (list . "agent") | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # A data folder serves one agent at a time, and no deploy should meet an agent with the old drills.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "mockryx.labels" (list . "agent") | nindent 6 }}
  template:
    metadata: {{- include "mockryx.podMetadata" (list . "agent") | nindent 6 }}
    spec:
      {{- include "mockryx.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 45 # above --drain-timeout
      containers:
        - name: agent
          {{- include "mockryx.container" . | nindent 10 }}
          # The drills' path is relative, so that a report names them as a repository does.
          workingDir: /work
          args: {{- include "mockryx.args" (concat $args .Values.args) | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if $embedded }}
            - {name: provider, containerPort: 4199}
            - {name: bus, containerPort: 4222}
            {{- end }}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          volumeMounts:
            {{- include "mockryx.mounts" . | nindent 12 }}
            - {name: scenarios, mountPath: /work/suite/scenarios, readOnly: true}
            {{- if $embedded }}
            - {name: data, mountPath: /var/lib/mockryx}
            {{- end }}
      volumes:
        {{- include "mockryx.volumes" . | nindent 8 }}
        - name: scenarios
          configMap: {name: {{ .Values.scenarios | quote }}}
        {{- if $embedded }}
        - name: data
          persistentVolumeClaim: {claimName: {{ $name }}-data}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "mockryx.labels" (list . "agent") | nindent 4 }}
spec:
  selector: {{- include "mockryx.labels" (list . "agent") | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if $embedded }}
    - {name: bus, port: 4222, targetPort: bus, appProtocol: tcp}
    {{- end }}
{{- if $embedded }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}-data
  labels: {{- include "mockryx.labels" (list . "agent") | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.storage.size | quote }}}
{{- end }}
