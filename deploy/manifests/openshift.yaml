# Generated from deploy/helm/dnsguard by 'make generate'. Do not edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: dnsguard
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/version: 0.3.0
  name: dnsguard
  namespace: openshift-dns
rules:
  - {apiGroups: [""], resources: [services, pods, configmaps, serviceaccounts, resourcequotas, limitranges], verbs: [get, list, watch]}
  - {apiGroups: ["apps"], resources: [deployments, daemonsets, statefulsets, replicasets], verbs: [get, list, watch]}
  - {apiGroups: ["autoscaling"], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}
  - {apiGroups: ["batch"], resources: [cronjobs, jobs], verbs: [get, list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: dnsguard
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/version: 0.3.0
  name: dnsguard
  namespace: openshift-dns
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dnsguard}
subjects:
  - {kind: ServiceAccount, namespace: "dnsguard", name: dnsguard}
