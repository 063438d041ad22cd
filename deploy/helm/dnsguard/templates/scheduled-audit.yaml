{{- if (.Values.scheduledAudit).enabled -}}
{{- $report := include "dnsguard.name" . -}}
{{- /* A CronJob's name has at most 52 characters. */ -}}
{{- $name := print (trunc 46 $report | trimSuffix "-") "-audit" -}}
{{- /* Another name than the guard's, so that its Service, disruption budget and NetworkPolicy select none of these pods. */ -}}
{{- $labels := merge (dict "app.kubernetes.io/name" "dnsguard-audit") (include "dnsguard.labels" . | fromYaml) -}}
{{- $clusterMetadata := dict "name" $name "labels" $labels -}}
{{- $metadata := merge (dict "namespace" .Release.Namespace) $clusterMetadata -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ toJson $clusterMetadata }}
rules:
  {{- include "dnsguard.clusterReadRules" . | nindent 2 }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [list]
  # Under server-side apply, the name limits `create` too.
  - apiGroups: [openreports.io]
    resources: [clusterreports]
    resourceNames: [{{ $report }}]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ toJson $clusterMetadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}}
{{- include "dnsguard.guardedNamespaceRoles" (list . $name "") }}
---
# The audit fills it in. As a part of the release, it goes when the audits stop, and a missing CRD shows at once.
apiVersion: openreports.io/v1alpha1
kind: ClusterReport
metadata:
  {{- include "dnsguard.clusterMetadata" . | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{ toJson $metadata }}
spec:
  {{- /* After --reuse-values from an earlier chart, only what the user set is there. */}}
  schedule: {{ .Values.scheduledAudit.schedule | default "17 * * * *" | quote }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 1
      # A pod that cannot start would otherwise hold up every later audit.
      activeDeadlineSeconds: 600
      template:
        metadata:
          labels: {{ merge (deepCopy $labels) (.Values.podLabels | default dict) | toJson }}
          {{- with .Values.podAnnotations }}
          annotations: {{ toJson . }}
          {{- end }}
        spec:
          serviceAccountName: {{ $name }}
          restartPolicy: Never
          # The node's resolver: the audit must run while cluster DNS is down.
          dnsPolicy: Default
          enableServiceLinks: false
          {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
          {{- with index $.Values $field }}
          {{ $field }}: {{ toJson . }}
          {{- end }}
          {{- end }}
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: audit
              image: {{ include "dnsguard.image" . | quote }}
              imagePullPolicy: {{ .Values.image.pullPolicy }}
              args:
                - audit
                - --store={{ $report }}
                - --require-guard
                - --no-dry-runs
                {{- range .Values.scheduledAudit.extraArgs }}
                - {{ quote . }}
                {{- end }}
              resources: {{ .Values.scheduledAudit.resources | default .Values.resources | toJson }}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
