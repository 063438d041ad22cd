{{- $policy := include "dnsguard.policy" . | fromJson -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "dnsguard.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- if $policy.failsClosed }}
  # The one write that stays blocked while every replica is down.
  - name: service-deletion.dnsguard.dev
    failurePolicy: Fail
    {{- include "dnsguard.webhook" (list . "/validate" "In" $policy.guarded) | nindent 4 }}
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
    {{- include "dnsguard.webhook" (list . "/validate" "In" $policy.guarded) | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services, configmaps, serviceaccounts, pods]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, daemonsets, statefulsets, replicasets]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments/scale, statefulsets/scale, replicasets/scale]
        operations: [UPDATE]
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [clusterroles, clusterrolebindings]
        operations: [CREATE, UPDATE, DELETE]
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [DELETE]}
    matchConditions:
      {{- include "dnsguard.notTheApiServer" . | nindent 6 }}
      - name: not-controlled-throughout
        expression: |-
          !(request.resource.resource in ["pods", "replicasets"]) || [oldObject, object].exists(o,
            o != null && !(
              has(o.metadata.ownerReferences)
              && o.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)
            )
          )
      {{- if $policy.failsClosed }}
      - name: not-a-forbidden-deletion
        expression: |-
          request.resource.resource != "services" || request.operation != "DELETE" || !(
            {{- include "dnsguard.forbiddenDeletion" $policy | nindent 12 }}
          )
      {{- end }}
  # An entry of its own, since it alone looks beyond the guarded namespaces.
  - name: network-policies.dnsguard.dev
    failurePolicy: Ignore
    {{- include "dnsguard.webhook" (list . "/validate" "NotIn" (list .Release.Namespace)) | nindent 4 }}
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        resources: [networkpolicies]
        operations: [CREATE, UPDATE, DELETE]
