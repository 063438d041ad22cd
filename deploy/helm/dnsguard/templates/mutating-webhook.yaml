{{- $policy := include "dnsguard.policy" . | fromJson -}}
{{- if $policy.mutates -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "dnsguard.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: placement.dnsguard.dev
    failurePolicy: Ignore
    # A later webhook may add tolerations, as Gardener's does.
    reinvocationPolicy: IfNeeded
    {{- include "dnsguard.webhook" (list . "" "In" $policy.guarded) | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    matchConditions:
      - name: not-a-daemonset-pod
        expression: |-
          !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(owner,
            owner.kind == "DaemonSet" && has(owner.controller) && owner.controller
          )
      - name: not-a-mirror-pod
        expression: '!has(object.metadata.annotations) || !("kubernetes.io/config.mirror" in object.metadata.annotations)'
{{- end }}
