{{- define "dnsguard.webhookMetadata" -}}
{{ include "dnsguard.clusterMetadata" . }}
  # Gardener would turn Fail into Ignore.
  remediation.webhook.shoot.gardener.cloud/exclude: "true"
annotations:
  # AKS would hide kube-system.
  admissions.enforcer/disabled: "true"
  {{- if .Values.certManager.enabled }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "dnsguard.name" . }}
  {{- end }}
{{- end -}}

{{/*
What all webhooks share. Takes (list ROOT PATH OPERATOR NAMESPACES).
The server writes caBundle, and where PATH is empty a path with a secret token in it.
*/}}
{{- define "dnsguard.webhook" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
timeoutSeconds: 3
clientConfig:
  service:
    namespace: {{ $root.Release.Namespace | quote }}
    name: {{ include "dnsguard.name" $root }}
    {{- with index . 1 }}
    path: {{ . }}
    {{- end }}
    port: 443
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: {{ index . 2 }}
      values: {{ index . 3 | toJson }}
{{- end -}}

{{- define "dnsguard.notTheApiServer" -}}
- name: not-the-api-server
  expression: '!has(request.userInfo.username) || request.userInfo.username != "system:apiserver"'
{{- end -}}

{{/*
Kubelets and built-in controllers must never wait for the guard, and most writes to pods and nodes are theirs or
cannot matter. Every optional field is tested with has(), since an error would count as a failed call.
*/}}
{{- define "dnsguard.notKubernetesOwnWork" -}}
- name: not-a-kubelet-or-controller
  expression: |-
    !(request.resource.resource in ["pods", "replicasets", "jobs", "nodes"]) || !has(request.userInfo.username) || !(
      request.userInfo.username.startsWith("system:node:")
      || request.userInfo.username in ["system:kube-controller-manager", "system:kube-scheduler", "system:cloud-controller-manager"]
      || request.userInfo.username.startsWith("system:serviceaccount:kube-system:") && request.userInfo.username.split(":")[3] in [
        "attachdetach-controller", "cloud-controller-manager", "cloud-node-controller", "cronjob-controller",
        "daemon-set-controller", "deployment-controller", "device-taint-eviction-controller", "generic-garbage-collector",
        "horizontal-pod-autoscaler", "job-controller", "namespace-controller", "node-controller", "pod-garbage-collector",
        "replicaset-controller", "replication-controller", "route-controller", "statefulset-controller",
        "ttl-after-finished-controller", "ttl-controller"
      ]
    )
- name: not-part-of-a-workload-unless-it-serves-and-goes
  expression: |-
    !(request.resource.resource in ["pods", "replicasets", "jobs"]) || [oldObject, object].exists(o,
      o != null && !(
        has(o.metadata.ownerReferences) && o.metadata.ownerReferences.exists(owner,
          has(owner.controller) && owner.controller && owner.apiVersion in ["apps/v1", "batch/v1"]
        )
      )
    ) || request.operation == "DELETE" && has(oldObject.status) && (
      has(oldObject.status.readyReplicas)
      || has(oldObject.status.conditions) && oldObject.status.conditions.exists(c, c.type == "Ready" && c.status == "True")
    )
- name: not-a-node-that-stays-the-same
  expression: |-
    request.resource.resource != "nodes" || request.operation != "UPDATE" || object.spec != oldObject.spec
    || (has(object.metadata.labels) ? object.metadata.labels : {}) != (has(oldObject.metadata.labels) ? oldObject.metadata.labels : {})
{{- end -}}
