{{- /* Not by the cluster's version, which `helm template` and Argo CD do not see. After --reuse-values it may be unset. */ -}}
{{- if and (ne (toString .Values.priorityQuota) "false") (hasPrefix "system-" (.Values.priorityClassName | default "")) -}}
# Outside kube-system, GKE admits a pod of a system priority class only under a quota that names the class.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "dnsguard.metadata" . | nindent 2 }}
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName | quote }}]}
{{- end }}
