{{- $name := include "dnsguard.name" . -}}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "dnsguard.metadataWithLabels" (list $ .labels) | nindent 2 }}
spec:
  # job="dnsguard", whatever the release is called: the alerts look for it.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "dnsguard.selector" $ | nindent 6 }}
  endpoints:
    - {port: admin, path: /metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "dnsguard.metadataWithLabels" (list $ .labels) | nindent 2 }}
spec:
  {{- $.Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "dnsguard.metadataWithLabels" (list $ .labels) | fromYaml | merge (dict "name" (print $name "-dashboard")) | toYaml | nindent 2 }}
data:
  dnsguard.json: {{ $.Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
{{- end }}
