{{/* Takes the root and a component. */}}
{{- define "mockryx.labels" -}}
app.kubernetes.io/name: mockryx
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The name leaves room for the longest suffix, and cannot clash with a parent chart's own. */}}
{{- define "mockryx.name" -}}
{{ contains "mockryx" .Release.Name | ternary .Release.Name (print .Release.Name "-mockryx") | trunc 54 | trimSuffix "-" }}
{{- end }}

{{/* Kubernetes would expand $(NAME) in an argument. */}}
{{- define "mockryx.args" -}}
{{- range . }}
- {{ toString . | replace "$" "$$" | quote }}
{{- end }}
{{- end }}

{{- define "mockryx.pod" -}}
automountServiceAccountToken: false
# A Service named mockryx would set MOCKRYX_* variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "mockryx.container" -}}
image: {{ required "set image to your build of the Dockerfile" .Values.image | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources: {{ toJson .Values.resources }}
env:
  # Go does not read the limit by itself, and would let garbage grow past it.
  - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
{{- end }}

{{- define "mockryx.volumes" -}}
- name: config
  configMap: {name: {{ include "mockryx.name" . }}-config}
- name: keys
  # With fsGroup these are root's with group read, the most that a key file may allow.
  secret: {secretName: {{ .Values.secret | quote }}, defaultMode: 288}
{{- end }}

{{- define "mockryx.mounts" -}}
- {name: config, mountPath: /etc/mockryx/config, readOnly: true}
- {name: keys, mountPath: /etc/mockryx/keys, readOnly: true}
{{- end }}

{{- define "mockryx.podMetadata" -}}
labels: {{- include "mockryx.labels" . | nindent 2 }}
annotations: {{ merge (dict "checksum/config" (sha256sum (first .).Values.config)) (first .).Values.podAnnotations | toJson }}
{{- end }}
