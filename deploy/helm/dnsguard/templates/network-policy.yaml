{{- if (.Values.networkPolicy).enabled -}}
{{- if .Values.hostNetwork -}}
  {{- fail "a NetworkPolicy does not apply to pods under hostNetwork: turn networkPolicy off, and use clientCA or the nodes' firewall" -}}
{{- end -}}
{{- if not .Values.networkPolicy.webhookFrom -}}
  {{- fail "networkPolicy.webhookFrom must say where the API server's calls come from, such as [{ipBlock: {cidr: 10.0.0.0/28}}]" -}}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "dnsguard.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "dnsguard.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ .Values.ports.webhook }}}]
      from: {{ toJson .Values.networkPolicy.webhookFrom }}
    - ports: [{port: {{ .Values.ports.admin }}}]
      {{- with .Values.networkPolicy.adminFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
