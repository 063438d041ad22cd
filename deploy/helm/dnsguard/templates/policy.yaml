apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "dnsguard.metadata" . | nindent 2 }}
data:
  policy.yaml: |
    {{- include "dnsguard.policyFile" . | nindent 4 }}
  {{- with .Values.clientCA }}
  client-ca.crt: {{ toJson . }}
  {{- end }}
