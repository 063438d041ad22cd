# Each axis is a list of objects, laid over examples/cluster as a strategic merge patch is. `$old` is the text that
# was there. `each` repeats a list item or a map's entries, and `tenth` does so a tenth as often. In what is repeated,
# `$n` is its number and `$ip` an address. In a text, what stands between `<` and `>` is repeated.

nodes:
  - each: &node
      kind: Node
      metadata: {name: node-$n, labels: {kubernetes.io/hostname: node-$n, kubernetes.io/os: linux}}
      status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}
nodes that are all tainted:
  - each: {<<: *node, spec: {taints: [{key: pool, value: pool-$n, effect: NoSchedule}]}}
  - {kind: Deployment, metadata: {name: coredns}, spec: {template: {spec: {nodeSelector: {pool: none}}}}}
nodes by the names in a node affinity:
  - each: *node
  - kind: Deployment
    metadata: {name: coredns}
    spec: {template: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [{each: other-$n}]}]}]}}}}}}
nodes by DNS pods that keep apart:
  - each: *node
  - &replica-set
    kind: ReplicaSet
    metadata: {name: coredns-1, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: coredns, controller: true}]}
    spec: {selector: {matchLabels: {k8s-app: kube-dns}}, template: {metadata: {labels: {k8s-app: kube-dns}}}}
  - each: &dns-pod
      kind: Pod
      metadata:
        name: coredns-1-$n
        labels: {k8s-app: kube-dns}
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: coredns-1, controller: true}]
      spec:
        nodeName: node-$n
        serviceAccountName: coredns
        dnsPolicy: Default
        containers: &coredns
          - name: coredns
            image: registry.k8s.io/coredns/coredns:v1.12.1
            args: [-conf, /etc/coredns/Corefile]
            volumeMounts: [{name: config, mountPath: /etc/coredns}]
        volumes: &config [{name: config, configMap: {name: coredns}}]
      status: {podIP: $ip, conditions: [{type: Ready, status: "True"}]}
  - kind: Deployment
    metadata: {name: coredns}
    spec: {template: {spec: {
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {k8s-app: kube-dns}}}]}},
      topologySpreadConstraints: [
        {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {k8s-app: kube-dns}}}]}}}
nodes by the pods of a node cache:
  - each: *node
  - &cache
    kind: DaemonSet
    metadata: {name: node-local-dns}
    spec:
      selector: {matchLabels: {k8s-app: node-local-dns}}
      template:
        metadata: {labels: {k8s-app: node-local-dns}}
        spec: &cache-spec
          hostNetwork: true
          dnsPolicy: Default
          tolerations: [{operator: Exists}]
          containers:
            - name: node-cache
              image: registry.k8s.io/dns/k8s-dns-node-cache:1.23.1
              args: [-localip, 169.254.20.10, -conf, /etc/coredns/Corefile]
              volumeMounts: [{name: config, mountPath: /etc/coredns}]
          volumes: [{name: config, configMap: {name: node-local-dns}}]
  - &cache-config
    kind: ConfigMap
    metadata: {name: node-local-dns}
    data: {Corefile: ".:53 {\n  bind 169.254.20.10\n  forward . 10.96.0.10\n}\n"}
  - each: &cache-pod
      kind: Pod
      metadata:
        name: node-local-dns-$n
        labels: {k8s-app: node-local-dns}
        ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: node-local-dns, controller: true}]
      spec: {<<: *cache-spec, nodeName: node-$n}
      status: {conditions: [{type: Ready, status: "True"}]}
nodes by an autoscaler's steps:
  - each: *node
  - &autoscaler
    kind: Deployment
    metadata: {name: dns-autoscaler}
    spec: &autoscaler-spec
      selector: {matchLabels: {k8s-app: dns-autoscaler}}
      template:
        metadata: {labels: {k8s-app: dns-autoscaler}}
        spec:
          containers:
            - name: autoscaler
              image: registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.9.0
              command: [/cluster-proportional-autoscaler, --namespace=kube-system, --configmap=dns-autoscaler, --target=Deployment/coredns]
  - {kind: ConfigMap, metadata: {name: dns-autoscaler}, data: {ladder: "{\"nodesToReplicas\": [<[1$n, 2], >[0, 0]]}"}}
a node's taints by tolerations:
  - {kind: Node, metadata: {name: worker-1}, spec: {taints: [{each: {key: taint-$n, effect: NoSchedule}}]}}
  - {kind: Deployment, metadata: {name: coredns}, spec: {template: {spec: {tolerations: [{each: {key: taint-$n, operator: Exists}}]}}}}

namespaces by ingress peers:
  - each: &namespace {kind: Namespace, metadata: {name: team-$n}}
  - kind: NetworkPolicy
    metadata: {name: teams}
    spec: {ingress: [{from: [{each: &team {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: team-$n}}}}]}]}
namespaces by a policy for each:
  - each: *namespace
  - each: {kind: NetworkPolicy, metadata: {name: team-$n}, spec: {ingress: [{from: [*team]}]}}
namespaces by peers that name no value:
  - each: *namespace
  - kind: NetworkPolicy
    metadata: {name: teams}
    spec: {ingress: [{from: [{each: {namespaceSelector: {matchExpressions: [{key: label-$n, operator: Exists}]}}}]}]}
namespaces that each shut DNS out:
  - each: *namespace
  - each: {kind: NetworkPolicy, metadata: {name: closed, namespace: team-$n}, spec: {policyTypes: [Egress]}}
  - *cache
  - *cache-config
address blocks by DNS pods:
  - *replica-set
  - each: *dns-pod
  - {kind: NetworkPolicy, metadata: {name: blocks}, spec: {ingress: [{from: [{each: {ipBlock: {cidr: "2001:db8::$n/128"}}}]}]}}
a block's exceptions by DNS pods:
  - *replica-set
  - each: *dns-pod
  - {kind: NetworkPolicy, metadata: {name: blocks}, spec: {ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8, except: [{each: $ip/32}]}}]}]}}
a policy's named ports by a container's:
  - {kind: NetworkPolicy, metadata: {name: ports}, spec: {ingress: [{ports: [{each: {port: other-$n, protocol: UDP}}]}]}}
  - &ports
    kind: Deployment
    metadata: {name: coredns}
    spec: {template: {spec: {containers: [{name: coredns, ports: [{each: {name: port-$n, containerPort: 9000}}]}]}}}

aggregated roles:
  - each: &role
      kind: ClusterRole
      metadata: {name: role-$n, labels: {part: part-$n}}
      rules: [{apiGroups: [""], resources: [services], verbs: [list]}]
  - each: {kind: ClusterRole, metadata: {name: all-$n}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: part-$n}}]}}
  - each: {kind: ClusterRoleBinding, metadata: {name: all-$n}, roleRef: {name: all-$n}, subjects: [{kind: Group, name: "system:authenticated"}]}
a binding's subjects:
  - {kind: ClusterRoleBinding, metadata: {name: coredns}, subjects: [{each: {kind: ServiceAccount, namespace: team-$n, name: app}}]}
a role's rules:
  - {kind: ClusterRole, metadata: {name: coredns}, rules: [{each: {apiGroups: [example.test], resources: [things-$n], verbs: [get]}}]}

providers:
  - each: &provider
      kind: Deployment
      metadata: {name: rival-$n}
      spec:
        selector: {matchLabels: {rival: rival-$n}}
        template:
          metadata: {labels: {k8s-app: kube-dns, rival: rival-$n}}
          spec: {serviceAccountName: coredns, dnsPolicy: Default, containers: *coredns, volumes: *config}
providers by the zones of their Corefile:
  - tenth: *provider
  - &zones {kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: "$old<zone-$n.test {\n  forward . 192.0.2.1\n}\n>"}}
providers by their autoscalers:
  - each: *provider
  - each: {kind: HorizontalPodAutoscaler, metadata: {name: rival-$n}, spec: {scaleTargetRef: {kind: Deployment, name: rival-$n}}}
  - tenth: {kind: Deployment, metadata: {name: dns-autoscaler-$n}, spec: *autoscaler-spec}
providers by roles and nodes:
  - tenth: *provider
  - each: *role
  - each: {kind: ClusterRoleBinding, metadata: {name: all-$n}, roleRef: {name: role-$n}, subjects: [{kind: Group, name: "system:authenticated"}]}
  - each: *node
orphans by ReplicaSets:
  - each: {kind: Pod, metadata: {name: orphan-$n, labels: {k8s-app: kube-dns}}, spec: &app {containers: [{name: app, image: app}]}}
  - each: &set
      kind: ReplicaSet
      metadata: {name: app-$n}
      spec: &workload {selector: {matchLabels: {app: app-$n}}, template: {metadata: {labels: {app: app-$n}}, spec: *app}}
revisions that serve:
  - *replica-set
  - each: {<<: *dns-pod, spec: {containers: [{name: dns, image: "example.test/dns:$n"}]}}
DNS Services by namespaces with policies:
  - each: {kind: Service, metadata: {name: dns-$n}, spec: {clusterIP: $ip, selector: {k8s-app: kube-dns}, ports: [{port: 53, protocol: UDP}]}}
  - each: {kind: NetworkPolicy, metadata: {name: closed, namespace: team-$n}, spec: {policyTypes: [Egress]}}
node caches by Services:
  - *cache-config
  - tenth: {<<: *cache, metadata: {name: cache-$n}}
  - each: &service {kind: Service, metadata: {name: app-$n}, spec: {clusterIP: $ip, selector: {app: app-$n}, ports: [{port: 80}]}}
a Service's ports by a container's:
  - {kind: Service, metadata: {name: kube-dns}, spec: {ports: [{each: {name: port-$n, port: 9000, targetPort: port-$n}}]}}
  - *ports
a selector's labels:
  - {kind: Service, metadata: {name: kube-dns}, spec: {selector: {each: {label-$n: x}}}}
  - {kind: Deployment, metadata: {name: coredns}, spec: {template: {metadata: {labels: {each: {label-$n: x}}}}}}

containers:
  - {kind: Deployment, metadata: {name: coredns}, spec: {template: {spec: {
      containers: [{tenth: {name: app-$n, image: app}}], initContainers: [{tenth: {name: init-$n, image: app}}]}}}}
arguments by variables:
  - kind: Deployment
    metadata: {name: coredns}
    spec: {template: {spec: {containers: [{name: coredns, args: [{each: -pidfile=$(V$n)}], env: [{each: {name: V$n, value: x}}]}]}}}
volumes by mounts by ConfigMaps:
  - each: &config-map {kind: ConfigMap, metadata: {name: app-$n}, data: {key: value}}
  - kind: Deployment
    metadata: {name: coredns}
    spec: {template: {spec: {
      volumes: [{each: {name: app-$n, configMap: {name: app-$n}}}],
      containers: [{name: coredns, volumeMounts: [{each: {name: app-$n, mountPath: /app-$n}}]}]}}}
imports by volume items:
  - {kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: "$old<import zone-$n\n>", each: {zone-$n: "zone-$n.test {\n  whoami\n}\n"}}}
  - {kind: Deployment, metadata: {name: coredns}, spec: {template: {spec: {volumes: [{name: config, configMap: {items: [{each: {key: zone-$n, path: zone-$n}}]}}]}}}}
a Corefile's variables by a container's:
  - {kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: "$old<{$V$n} {\n  whoami\n}\n>"}}
  - {kind: Deployment, metadata: {name: coredns}, spec: {template: {spec: {containers: [{name: coredns, env: [{each: {name: V$n, value: zone-$n.test}}]}]}}}}
zones:
  - *zones
  - *cache
  - *cache-config
forwards in one block:
  - {kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: "$old\ntest {\n<  forward zone-$n.test 192.0.2.1\n>}\n"}}
rewrites and hosts:
  - {kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: "$old\ntest {\n<  rewrite name old-$n.test new-$n.test\n>  hosts {\n<    192.0.2.1 new-$n.test\n>  }\n}\n"}}
a snippet's words by its imports:
  - {kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: "(s) {\n  hosts {\n<    192.0.2.1 host-$n.test\n>  }\n}\n$old<zone-$n.test {\n  import s\n}\n>"}}

quotas and limit ranges:
  - each: &quota {kind: ResourceQuota, metadata: {name: app-$n}, spec: {hard: {pods: 1M}}, status: {hard: {pods: 1M}, used: {pods: "2"}}}
  - each: &range {kind: LimitRange, metadata: {name: app-$n}, spec: {limits: [{type: Container, default: {memory: 1Gi}, max: {memory: 2Gi}}]}}
  - {kind: LimitRange, metadata: {name: long}, spec: {limits: [{each: {type: Pod, min: {example.test/thing-$n: "0"}}}]}}
  - {kind: ResourceQuota, metadata: {name: long}, spec: {hard: {each: {requests.example.test/thing-$n: "1"}}}}

every kind at once:
  - each: *node
  - each: *namespace
  - each: *service
  - each: *config-map
  - each: *role
  - each: *set
  - each: *quota
  - each: *range
  - each: *cache-pod
  - *cache
  - *cache-config
  - *autoscaler
  - each: {kind: Deployment, metadata: {name: app-$n}, spec: *workload}
  - each: {kind: DaemonSet, metadata: {name: app-$n}, spec: *workload}
  - each: {kind: StatefulSet, metadata: {name: app-$n}, spec: *workload}
  - each: {kind: Job, metadata: {name: app-$n}, spec: *workload}
  - each: {kind: CronJob, metadata: {name: app-$n}, spec: {jobTemplate: {spec: *workload}}}
  - each: {kind: ServiceAccount, metadata: {name: app-$n}}
  - each: {kind: HorizontalPodAutoscaler, metadata: {name: app-$n}, spec: {scaleTargetRef: {kind: Deployment, name: app-$n}}}
  - each: {kind: ClusterRoleBinding, metadata: {name: app-$n}, roleRef: {name: role-$n}, subjects: [{kind: ServiceAccount, namespace: team-$n, name: app}]}
  - each: {kind: PriorityClass, metadata: {name: app-$n}, value: 1}
  - each: {kind: RuntimeClass, metadata: {name: app-$n}, handler: runc}
  - each: {kind: NetworkPolicy, metadata: {name: dns, namespace: team-$n}, spec: {egress: [{ports: [{port: 53, protocol: UDP}, {port: 53}]}]}}
  - {kind: NetworkPolicy, metadata: {name: teams}, spec: {ingress: [{from: [{each: *team}]}]}}
