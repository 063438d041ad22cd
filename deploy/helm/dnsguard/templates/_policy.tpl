{{/*
The part of the policy that the API server has to apply by itself. Users' text enters CEL only through
toJson: a JSON string, or a list of them, is a CEL literal with the same meaning.
*/}}

{{- define "dnsguard.policyFile" -}}
{{- merge (dict "apiVersion" "dnsguard.dev/v1" "kind" "Policy") (deepCopy (.Values.policy | default dict)) | toYaml -}}
{{- end -}}

{{/* The policy with the defaults that matter here, and `guarded`, the guarded namespaces. As JSON. */}}
{{- define "dnsguard.policy" -}}
{{- $given := .Values.policy | default dict -}}
{{- $mode := dig "mode" "Enforce" $given -}}
{{- $namespaces := dig "namespaces" (list "kube-system" "openshift-dns") $given -}}
{{- $services := dig "services" list $given -}}
{{- $guarded := empty $services | ternary (append $namespaces "kube-system") $namespaces -}}
{{- range $services -}}
  {{- $guarded = splitList "/" . | first | append $guarded -}}
{{- end -}}
{{- if has .Release.Namespace $guarded -}}
  {{- fail (printf "dnsguard guards the namespace %s, so it cannot run there: it would stand in the way of its own repair. Install it with --namespace dnsguard --create-namespace" .Release.Namespace) -}}
{{- end -}}
{{- $users := list -}}
{{- $groups := list -}}
{{- range dig "exemptions" list $given -}}
  {{- if or (has "service-deletion" .rules) (has "*" .rules) -}}
    {{- $users = concat $users (.users | default list) -}}
    {{- $groups = concat $groups (.groups | default list) -}}
  {{- end -}}
{{- end -}}
{{- dict
  "namespaces" $namespaces
  "services" $services
  "guarded" ($guarded | uniq | sortAlpha)
  "allowAnnotation" (dig "allowAnnotation" true $given)
  "exemptUsers" $users
  "exemptGroups" $groups
  "failsClosed" (has (dig "rules" "service-deletion" $mode $given) (list "Enforce" "Strict"))
  "mutates" (and (ne "Unchanged" (dig "placement" "controlPlane" "Unchanged" $given)) (ne "Disabled" (dig "rules" "misplaced-pod" $mode $given)))
  | toJson -}}
{{- end -}}

{{/*
CEL, for the DELETE of a Service: it is a DNS Service, and nothing lifts the denial. A bulk delete has no
request.name. An error here would count as a failed call, so every optional field is tested with has().
*/}}
{{- define "dnsguard.forbiddenDeletion" -}}
{{- if .services -}}
(request.namespace + "/" + oldObject.metadata.name) in {{ toJson .services }}
{{- else -}}
(
  request.namespace == "kube-system" && oldObject.metadata.name == "kube-dns"
  {{- with .namespaces }}
  || request.namespace in {{ toJson . }}
    && !oldObject.metadata.name.endsWith("-upstream")
    && has(oldObject.spec.clusterIP) && !(oldObject.spec.clusterIP in ["", "None"])
    && has(oldObject.spec.selector) && size(oldObject.spec.selector) > 0
    && has(oldObject.spec.ports) && oldObject.spec.ports.exists(p, p.port == 53 && p.protocol == "UDP")
  {{- end }}
)
{{- end }}
{{- if .allowAnnotation }}
&& !(
  has(oldObject.metadata.annotations) && "dnsguard.dev/allow" in oldObject.metadata.annotations
  && oldObject.metadata.annotations["dnsguard.dev/allow"].split(",").exists(id, id.trim() == "service-deletion")
)
{{- end }}
{{- with .exemptUsers }}
&& !(has(request.userInfo.username) && request.userInfo.username in {{ toJson . }})
{{- end }}
{{- with .exemptGroups }}
&& !(has(request.userInfo.groups) && request.userInfo.groups.exists(group, group in {{ toJson . }}))
{{- end }}
{{- end -}}

{{/*
A Role and a RoleBinding in each guarded namespace that exists. Takes (list ROOT ACCOUNT MORE_RULES).
`helm template` cannot look namespaces up, and takes all to exist but OpenShift's, which it tells by the cluster's APIs.
*/}}
{{- define "dnsguard.guardedNamespaceRoles" -}}
{{- $root := index . 0 -}}
{{- $account := index . 1 -}}
{{- $moreRules := index . 2 -}}
{{- $canLookUp := lookup "v1" "Namespace" "" "kube-system" -}}
{{- $isOpenShift := $root.Capabilities.APIVersions.Has "operator.openshift.io/v1" -}}
{{- range $namespace := (include "dnsguard.policy" $root | fromJson).guarded -}}
{{- $isAssumed := or (ne $namespace "openshift-dns") $isOpenShift -}}
{{- if ternary (lookup "v1" "Namespace" "" $namespace) $isAssumed (not (empty $canLookUp)) }}
{{- $metadata := dict "namespace" $namespace "name" $account "labels" (include "dnsguard.labels" $root | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include "dnsguard.namespaceReadRules" $root | nindent 2 }}
  {{- with $moreRules }}
  {{ . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ $root.Release.Namespace | quote }}, name: {{ $account }}}
{{- end }}
{{- end }}
{{- end -}}
