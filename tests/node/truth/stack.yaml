# The healthy cluster DNS, with quick probes. `layout.rs` makes each layout from the Deployment.
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata: {name: cluster-dns}
  value: 1000000
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: standard}, handler: runc}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: coredns, namespace: kube-system}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: coredns}
  rules:
    - {apiGroups: [""], resources: [endpoints, namespaces, pods, services], verbs: [list, watch]}
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: coredns}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coredns}
  subjects:
    - {kind: ServiceAccount, name: coredns, namespace: kube-system}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: coredns, namespace: kube-system}
  data:
    Corefile: |
      .:53 {
          errors
          health :8080
          ready :8181
          kubernetes cluster.local in-addr.arpa {
              pods insecure
              fallthrough in-addr.arpa
              ttl 30
          }
          prometheus :9153
          forward . /etc/resolv.conf {
              max_concurrent 100
          }
          cache 30
          loop
          reload
      }
- apiVersion: v1
  kind: Service
  metadata: {name: kube-dns, namespace: kube-system, labels: {k8s-app: kube-dns}}
  spec:
    clusterIP: 10.96.0.10
    selector: {k8s-app: kube-dns}
    ports:
      - {name: dns, port: 53, protocol: UDP, targetPort: dns}
      - {name: dns-tcp, port: 53, protocol: TCP, targetPort: 53}
      - {name: metrics, port: 9153, protocol: TCP}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: coredns, namespace: kube-system, labels: {k8s-app: kube-dns}}
  spec:
    replicas: 1
    revisionHistoryLimit: 1
    strategy:
      rollingUpdate: {maxUnavailable: 1}
    selector:
      matchLabels: {app: coredns}
    template:
      metadata:
        labels: {app: coredns, k8s-app: kube-dns}
      spec:
        serviceAccountName: coredns
        priorityClassName: cluster-dns
        runtimeClassName: standard
        dnsPolicy: Default
        terminationGracePeriodSeconds: 2
        nodeSelector: {kubernetes.io/os: linux, pool: system}
        tolerations:
          - {key: CriticalAddonsOnly, operator: Exists}
          - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
        containers:
          - name: coredns
            image: registry.k8s.io/coredns/coredns:vRELEASE
            args: [-conf, /etc/coredns/Corefile]
            ports:
              - {name: dns, containerPort: 53, protocol: UDP}
              - {name: dns-tcp, containerPort: 53, protocol: TCP}
              - {name: health, containerPort: 8080, protocol: TCP}
            resources:
              requests: {cpu: 100m, memory: 70Mi}
              limits: {memory: 170Mi}
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}
              readOnlyRootFilesystem: true
            livenessProbe:
              httpGet: {path: /health, port: health}
              periodSeconds: 1
              timeoutSeconds: 5
              failureThreshold: 7
            readinessProbe:
              httpGet: {path: /ready, port: 8181}
              periodSeconds: 1
              timeoutSeconds: 5
            volumeMounts:
              - {name: config, mountPath: /etc/coredns, readOnly: true}
        volumes:
          - name: config
            configMap:
              name: coredns
              items: [{key: Corefile, path: Corefile}]
