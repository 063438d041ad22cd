{{/* The name of every object, and the server's --name. */}}
{{- define "dnsguard.name" -}}
{{- contains "dnsguard" .Release.Name | ternary .Release.Name (print .Release.Name "-dnsguard") -}}
{{- end -}}

{{- define "dnsguard.selector" -}}
app.kubernetes.io/name: dnsguard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "dnsguard.labels" -}}
{{ include "dnsguard.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* Metadata of a cluster-wide object. It ends with the labels, so a caller can add more. */}}
{{- define "dnsguard.clusterMetadata" -}}
name: {{ include "dnsguard.name" . }}
labels:
  {{- include "dnsguard.labels" . | nindent 2 }}
{{- end -}}

{{- define "dnsguard.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "dnsguard.clusterMetadata" . }}
{{- end -}}

{{- define "dnsguard.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* Takes (list ROOT LABELS). */}}
{{- define "dnsguard.metadataWithLabels" -}}
{{- merge (include "dnsguard.metadata" (first .) | fromYaml) (dict "labels" (last . | default dict)) | toYaml -}}
{{- end -}}
