{{- define "dnsguard.webhookMetadata" -}}
{{ include "dnsguard.clusterMetadata" . }}
  # Gardener would turn Fail into Ignore.
  remediation.webhook.shoot.gardener.cloud/exclude: "true"
annotations:
  # AKS would hide kube-system.
  admissions.enforcer/disabled: "true"
  {{- if .Values.certManager.enabled }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "dnsguard.name" . }}
  {{- end }}
{{- end -}}

{{/* What all webhooks share. Takes (list ROOT PATH OPERATOR NAMESPACES). caBundle is the server's to write. */}}
{{- define "dnsguard.webhook" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
timeoutSeconds: 3
clientConfig:
  service:
    namespace: {{ $root.Release.Namespace | quote }}
    name: {{ include "dnsguard.name" $root }}
    path: {{ index . 1 }}
    port: 443
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: {{ index . 2 }}
      values: {{ index . 3 | toJson }}
{{- end -}}

{{- define "dnsguard.notTheApiServer" -}}
- name: not-the-api-server
  expression: '!has(request.userInfo.username) || request.userInfo.username != "system:apiserver"'
{{- end -}}
