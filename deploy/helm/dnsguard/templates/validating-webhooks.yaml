{{- $policy := include "dnsguard.policy" . | fromJson -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "dnsguard.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- /* The list is the same for all values: Helm cannot remove an entry of which cert-manager owns a field. */}}
  # The one write that stays blocked while every replica is down. A failed call shows its URL to the user, so this
  # path has no token. The next webhook gets the same review, and records it.
  - name: service-deletion.dnsguard.dev
    failurePolicy: {{ ternary "Fail" "Ignore" $policy.failsClosed }}
    {{- include "dnsguard.webhook" (list . "/validate" "In" $policy.guarded) | nindent 4 }}
    {{- if $policy.failsClosed }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [DELETE]}
    matchConditions:
      - name: forbidden-deletion
        expression: |-
          {{- include "dnsguard.forbiddenDeletion" $policy | nindent 10 }}
    {{- end }}
  # The selector applies to a Namespace itself, and passes other cluster-wide objects.
  - name: writes.dnsguard.dev
    failurePolicy: Ignore
    {{- include "dnsguard.webhook" (list . "" "In" $policy.guarded) | nindent 4 }}
    rules:
      {{- include "dnsguard.guardedRules" . | nindent 6 }}
    matchConditions:
      {{- include "dnsguard.notTheApiServer" . | nindent 6 }}
      {{- include "dnsguard.notKubernetesOwnWork" . | nindent 6 }}
      # An entry of its own, since it alone looks beyond the guarded namespaces.
  - name: network-policies.dnsguard.dev
    failurePolicy: Ignore
    {{- include "dnsguard.webhook" (list . "" "NotIn" (list .Release.Namespace)) | nindent 4 }}
    rules:
      {{- include "dnsguard.allNamespaceRules" . | nindent 6 }}
      # Policies select namespaces by their labels.
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [UPDATE]}
    matchConditions:
      - name: not-a-namespace-that-is-guarded-or-keeps-its-labels
        expression: |-
          request.resource.resource != "namespaces" || !(request.name in {{ toJson $policy.guarded }})
          && (has(object.metadata.labels) ? object.metadata.labels : {}) != (has(oldObject.metadata.labels) ? oldObject.metadata.labels : {})
