{{- if .Values.certManager.enabled -}}
{{- $name := include "dnsguard.name" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "dnsguard.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, encoding: PKCS8}
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "name" $name) | toJson }}
{{- if not .Values.certManager.issuerRef }}
---
# A CA that outlives the certificate: were that self-signed, each renewal would change caBundle before the pods saw it.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "dnsguard.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-ca
  labels:
    {{- include "dnsguard.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-root
  labels:
    {{- include "dnsguard.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
