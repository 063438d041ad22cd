{{- $name := include "dnsguard.name" . -}}
# RBAC cannot limit a right to some fields, or `create` to a name. Without this, whoever held the guard's token could
# have every Secret sent to its webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "dnsguard.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [{{ $name }}]
        operations: [UPDATE]
  matchConditions:
    - name: the-guard
      expression: 'has(request.userInfo.username) && request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"'
  variables:
    - {name: now, expression: 'dyn(has(object.webhooks) ? object.webhooks : [])'}
    - {name: before, expression: 'dyn(has(oldObject.webhooks) ? oldObject.webhooks : [])'}
  validations:
    - message: dnsguard may not change the metadata of its webhook configurations
      expression: |-
        ["labels", "annotations", "finalizers", "ownerReferences"].all(field,
          dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field]
        )
    - message: dnsguard may change only the caBundle of its webhooks, and the token in their paths
      expression: |-
        size(variables.now) == size(variables.before) && variables.now.all(now, variables.before.exists(before,
          size(now) == size(before) && now.all(field, field == "clientConfig" || now[?field] == before[?field])
          && now.clientConfig.?url == before.clientConfig.?url
          {{- if .Values.certManager.enabled }}
          && now.clientConfig.?caBundle == before.clientConfig.?caBundle
          {{- end }}
          && ["namespace", "name", "port"].all(field, now.clientConfig.?service[?field] == before.clientConfig.?service[?field])
          && (
            now.clientConfig.?service.?path == before.clientConfig.?service.?path
            || now.failurePolicy == "Ignore" && now.clientConfig.?service.?path.orValue("").matches("^/(validate|mutate)/[0-9a-f]{32}$")
          )
        ))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "dnsguard.clusterMetadata" . | nindent 2 }}
spec: {policyName: {{ $name }}, validationActions: [Deny]}
{{- if not .Values.certManager.enabled }}
---
# A Secret of another type could be filled with another ServiceAccount's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- merge (dict "name" (print $name "-secret")) (include "dnsguard.clusterMetadata" . | fromYaml) | toYaml | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}
  matchConditions:
    - name: the-guard
      expression: 'has(request.userInfo.username) && request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"'
  validations:
    - message: dnsguard may create only its own Secret
      expression: 'object.metadata.name == "{{ $name }}" && object.type == "Opaque"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- merge (dict "name" (print $name "-secret")) (include "dnsguard.clusterMetadata" . | fromYaml) | toYaml | nindent 2 }}
spec: {policyName: {{ $name }}-secret, validationActions: [Deny]}
{{- end }}
