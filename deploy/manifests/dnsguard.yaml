# Generated from deploy/helm/dnsguard by 'make generate'. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: dnsguard
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Outside kube-system, GKE admits a pod of a system priority class only under a quota that names the class.
apiVersion: v1
kind: ResourceQuota
metadata:
  namespace: "dnsguard"
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-cluster-critical"]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "dnsguard"
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  # A guard that is down must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: dnsguard
      app.kubernetes.io/instance: "dnsguard"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "dnsguard"
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
---
# The server fills it with its CA and certificate. It is here so that uninstalling takes the key away.
apiVersion: v1
kind: Secret
metadata:
  namespace: "dnsguard"
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "dnsguard"
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
data:
  policy.yaml: |
    apiVersion: dnsguard.dev/v1
    kind: Policy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
rules:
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
  # An admission policy limits this to `caBundle` and the token in each path.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [dnsguard]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dnsguard}
subjects:
  - {kind: ServiceAccount, namespace: "dnsguard", name: dnsguard}
---
# RBAC cannot limit `create` to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "dnsguard"
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
rules:
  # History.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [dnsguard]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [dnsguard]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: dnsguard
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/version: 0.3.0
  name: dnsguard
  namespace: kube-system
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
  namespace: "dnsguard"
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dnsguard}
subjects:
  - {kind: ServiceAccount, namespace: "dnsguard", name: dnsguard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: dnsguard
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/version: 0.3.0
  name: dnsguard
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dnsguard}
subjects:
  - {kind: ServiceAccount, namespace: "dnsguard", name: dnsguard}
---
apiVersion: v1
kind: Service
metadata:
  namespace: "dnsguard"
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: admin, port: 8080, targetPort: admin}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "dnsguard"
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: dnsguard
      app.kubernetes.io/instance: "dnsguard"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: dnsguard
        app.kubernetes.io/name: dnsguard
        app.kubernetes.io/version: 0.3.0
      annotations:
        # A mounted ConfigMap changes up to 100 s late; new pods have the new policy at once.
        checksum/policy: "60adff47511eb1653244f9c8c1a3b9bbe1c8182e54341f2171caf60a78a088d6"
    spec:
      serviceAccountName: dnsguard
      # The node's resolver: the guard must start while cluster DNS is down.
      dnsPolicy: Default
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/master
        operator: Exists
      - key: CriticalAddonsOnly
        operator: Exists
      topologySpreadConstraints:
        - topologyKey: "kubernetes.io/hostname"
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: dnsguard
              app.kubernetes.io/instance: "dnsguard"
      securityContext:
        # The user is the image's, or the one that OpenShift assigns.
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dnsguard
          image: "localhost/dnsguard:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --name=dnsguard
            - --policy=/etc/dnsguard/policy/policy.yaml
            - --listen=:10250
            - --admin-listen=:8080
            # Long enough for kube-proxy to stop sending new connections to a replica that is leaving.
            - --drain=10s
          ports:
            - {name: webhook, containerPort: 10250}
            - {name: admin, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 48Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: policy, mountPath: /etc/dnsguard/policy, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: dnsguard}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
    # Gardener would turn Fail into Ignore.
    remediation.webhook.shoot.gardener.cloud/exclude: "true"
  annotations:
    # AKS would hide kube-system.
    admissions.enforcer/disabled: "true"
webhooks:
  # The one write that stays blocked while every replica is down. A failed call shows its URL to the user, so this
  # path has no token. The next webhook gets the same review, and records it.
  - name: service-deletion.dnsguard.dev
    failurePolicy: Fail
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: "dnsguard"
        name: dnsguard
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: ["kube-system","openshift-dns"]
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [DELETE]}
    matchConditions:
      - name: forbidden-deletion
        expression: |-
          (
            request.namespace == "kube-system" && oldObject.metadata.name == "kube-dns"
            || request.namespace in ["kube-system","openshift-dns"]
              && !oldObject.metadata.name.endsWith("-upstream")
              && has(oldObject.spec.clusterIP) && !(oldObject.spec.clusterIP in ["", "None"])
              && has(oldObject.spec.selector) && size(oldObject.spec.selector) > 0
              && has(oldObject.spec.ports) && oldObject.spec.ports.exists(p, p.port == 53 && p.protocol == "UDP")
          )
          && !(
            has(oldObject.metadata.annotations) && "dnsguard.dev/allow" in oldObject.metadata.annotations
            && oldObject.metadata.annotations["dnsguard.dev/allow"].split(",").exists(id, id.trim() == "service-deletion")
          )
  # The selector applies to a Namespace itself, and passes other cluster-wide objects.
  - name: writes.dnsguard.dev
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: "dnsguard"
        name: dnsguard
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: ["kube-system","openshift-dns"]
    rules:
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
    matchConditions:
      - name: not-the-api-server
        expression: '!has(request.userInfo.username) || request.userInfo.username != "system:apiserver"'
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
      # An entry of its own, since it alone looks beyond the guarded namespaces.
  - name: network-policies.dnsguard.dev
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: "dnsguard"
        name: dnsguard
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["dnsguard"]
    rules:
      - {apiGroups: ["cilium.io"], apiVersions: [v2], resources: [ciliumnetworkpolicies], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: ["crd.projectcalico.org"], apiVersions: [v1], resources: [networkpolicies], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: ["networking.k8s.io"], apiVersions: [v1], resources: [networkpolicies], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: ["projectcalico.org"], apiVersions: [v3], resources: [networkpolicies], operations: [CREATE, UPDATE, DELETE]}
      # Policies select namespaces by their labels.
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [UPDATE]}
    matchConditions:
      - name: not-a-namespace-that-is-guarded-or-keeps-its-labels
        expression: |-
          request.resource.resource != "namespaces" || !(request.name in ["kube-system","openshift-dns"])
          && (has(object.metadata.labels) ? object.metadata.labels : {}) != (has(oldObject.metadata.labels) ? oldObject.metadata.labels : {})
---
# RBAC cannot limit a right to some fields, or `create` to a name. Without this, whoever held the guard's token could
# have every Secret sent to its webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [dnsguard]
        operations: [UPDATE]
  matchConditions:
    - name: the-guard
      expression: 'has(request.userInfo.username) && request.userInfo.username == "system:serviceaccount:dnsguard:dnsguard"'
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
          && ["namespace", "name", "port"].all(field, now.clientConfig.?service[?field] == before.clientConfig.?service[?field])
          && (
            now.clientConfig.?service.?path == before.clientConfig.?service.?path
            || now.failurePolicy == "Ignore" && now.clientConfig.?service.?path.orValue("").matches("^/(validate|mutate)/[0-9a-f]{32}$")
          )
        ))
---
# A Secret of another type could be filled with another ServiceAccount's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: dnsguard
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/version: 0.3.0
  name: dnsguard-secret
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "dnsguard"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}
  matchConditions:
    - name: the-guard
      expression: 'has(request.userInfo.username) && request.userInfo.username == "system:serviceaccount:dnsguard:dnsguard"'
  validations:
    - message: dnsguard may create only its own Secret
      expression: 'object.metadata.name == "dnsguard" && object.type == "Opaque"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: dnsguard
  labels:
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/instance: "dnsguard"
    app.kubernetes.io/version: "0.3.0"
spec: {policyName: dnsguard, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: dnsguard
    app.kubernetes.io/name: dnsguard
    app.kubernetes.io/version: 0.3.0
  name: dnsguard-secret
spec: {policyName: dnsguard-secret, validationActions: [Deny]}
