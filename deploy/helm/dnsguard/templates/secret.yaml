{{- if not .Values.certManager.enabled -}}
# The server fills it with its CA and certificate. It is here so that uninstalling takes the key away.
apiVersion: v1
kind: Secret
metadata:
  {{- include "dnsguard.metadata" . | nindent 2 }}
type: Opaque
{{- end }}
