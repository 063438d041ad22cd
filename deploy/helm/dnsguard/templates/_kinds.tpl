{{/* The bodies are generated from the table of kinds by `make generate`. */}}

{{- define "dnsguard.clusterReadRules" -}}
- {apiGroups: [""], resources: [namespaces, nodes], verbs: [get, list, watch]}
- {apiGroups: ["cilium.io"], resources: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies], verbs: [get, list, watch]}
- {apiGroups: ["crd.projectcalico.org"], resources: [networkpolicies, globalnetworkpolicies, tiers], verbs: [get, list, watch]}
- {apiGroups: ["networking.k8s.io"], resources: [networkpolicies], verbs: [get, list, watch]}
- {apiGroups: ["node.k8s.io"], resources: [runtimeclasses], verbs: [get, list, watch]}
- {apiGroups: ["policy.networking.k8s.io"], resources: [adminnetworkpolicies, baselineadminnetworkpolicies, clusternetworkpolicies], verbs: [get, list, watch]}
- {apiGroups: ["projectcalico.org"], resources: [networkpolicies, globalnetworkpolicies, tiers], verbs: [get, list, watch]}
- {apiGroups: ["rbac.authorization.k8s.io"], resources: [clusterroles, clusterrolebindings], verbs: [get, list, watch]}
- {apiGroups: ["scheduling.k8s.io"], resources: [priorityclasses], verbs: [get, list, watch]}
- {apiGroups: ["discovery.k8s.io"], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get, list, watch]}
{{- end -}}

{{- define "dnsguard.namespaceReadRules" -}}
- {apiGroups: [""], resources: [services, pods, configmaps, serviceaccounts, resourcequotas, limitranges], verbs: [get, list, watch]}
- {apiGroups: ["apps"], resources: [deployments, daemonsets, statefulsets, replicasets], verbs: [get, list, watch]}
- {apiGroups: ["autoscaling"], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}
- {apiGroups: ["batch"], resources: [cronjobs, jobs], verbs: [get, list, watch]}
{{- end -}}

{{- define "dnsguard.guardedRules" -}}
- {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
- {apiGroups: [""], apiVersions: [v1], resources: [services, pods, configmaps, serviceaccounts, resourcequotas, limitranges], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: [""], apiVersions: [v1], resources: [namespaces, nodes], operations: [UPDATE, DELETE]}
- {apiGroups: ["apps"], apiVersions: [v1], resources: [deployments, daemonsets, statefulsets, replicasets], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["apps"], apiVersions: [v1], resources: [deployments/scale, statefulsets/scale, replicasets/scale], operations: [UPDATE]}
- {apiGroups: ["autoscaling"], apiVersions: [v2], resources: [horizontalpodautoscalers], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["batch"], apiVersions: [v1], resources: [cronjobs, jobs], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["cilium.io"], apiVersions: [v2], resources: [ciliumclusterwidenetworkpolicies], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["crd.projectcalico.org"], apiVersions: [v1], resources: [globalnetworkpolicies, tiers], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["node.k8s.io"], apiVersions: [v1], resources: [runtimeclasses], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["policy.networking.k8s.io"], apiVersions: [v1alpha1], resources: [adminnetworkpolicies, baselineadminnetworkpolicies], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["policy.networking.k8s.io"], apiVersions: [v1alpha2], resources: [clusternetworkpolicies], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["projectcalico.org"], apiVersions: [v3], resources: [globalnetworkpolicies, tiers], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["rbac.authorization.k8s.io"], apiVersions: [v1], resources: [clusterroles, clusterrolebindings], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["scheduling.k8s.io"], apiVersions: [v1], resources: [priorityclasses], operations: [CREATE, UPDATE, DELETE]}
{{- end -}}

{{- define "dnsguard.allNamespaceRules" -}}
- {apiGroups: ["cilium.io"], apiVersions: [v2], resources: [ciliumnetworkpolicies], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["crd.projectcalico.org"], apiVersions: [v1], resources: [networkpolicies], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["networking.k8s.io"], apiVersions: [v1], resources: [networkpolicies], operations: [CREATE, UPDATE, DELETE]}
- {apiGroups: ["projectcalico.org"], apiVersions: [v3], resources: [networkpolicies], operations: [CREATE, UPDATE, DELETE]}
{{- end -}}
