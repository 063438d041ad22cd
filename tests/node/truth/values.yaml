# RELEASE stands for that of CoreDNS.
# What to write into a field, by the end of its path; the longest match wins. A field that is not here gets
# its enum's values, or one by its type. An empty list leaves the field, and all that is under it, alone.
values:
  # These would reach the machine's own files, devices or kernel. Volumes are limited in schema.rs.
  privileged: []
  volumeDevices: []
  mountPropagation: []
  # The outcome of these would tell of this machine, its runtime or its lack of a registry, not of the write.
  appArmorProfile: []
  hostUsers: []
  recursiveReadOnly: []
  supplementalGroupsPolicy: [Merge]
  imagePullPolicy: [Never]
  medium: [Memory]
  windowsOptions: []
  # Other values would leave the outcome to chance: a hook races the server's start, and an upstream is drawn by lot.
  postStart.httpGet.port: [81]
  nameservers: [192.0.2.53]

  ephemeralContainers: []
  spec.selector: [{app: coredns}, {tier: dns}, {k8s-app: null, app: coredns}]
  metadata: [{labels: {tier: dns}}, {annotations: {prometheus.io/scrape: "true"}}]
  replicas: [0, 2]
  maxSurge: [0, 100%]
  maxUnavailable: [0, 100%]
  strategy: [{type: Recreate, rollingUpdate: null}]
  updateStrategy: [{type: OnDelete, rollingUpdate: null}]
  minReadySeconds: [2, 3600]
  progressDeadlineSeconds: [30]

  # Admission and scheduling
  serviceAccountName: [default, absent]
  priorityClassName: [system-cluster-critical, system-node-critical, absent]
  priority: [0, 1000000]
  runtimeClassName: [absent]
  overhead: [{cpu: 10m}]
  nodeName: [node, absent]
  schedulerName: [absent]
  nodeSelector: [{kubernetes.io/hostname: node}, {disk: ssd}, {kubernetes.io/os: windows}]
  os.name: [linux, windows]
  topologyKey: [kubernetes.io/hostname, topology.kubernetes.io/zone]
  maxSkew: [1]
  minDomains: [3]
  weight: [50]
  labelSelector: [{matchLabels: {k8s-app: kube-dns}}, {matchLabels: {app: absent}}]
  namespaceSelector: [{}]
  namespaces: [kube-system, default]
  matchLabelKeys: [pod-template-hash]
  mismatchLabelKeys: [pod-template-hash]
  matchExpressions:
    - {key: pool, operator: In, values: [system, spare]}
    - {key: pool, operator: NotIn, values: [system]}
    - {key: disk, operator: Exists}
    - {key: disk, operator: DoesNotExist}
    - {key: generation, operator: Gt, values: ["3"]}
    - {key: generation, operator: Lt, values: ["3"]}
  matchFields:
    - {key: metadata.name, operator: In, values: [node]}
    - {key: metadata.name, operator: NotIn, values: [node]}
  resourceClaims: [{name: extra, resourceClaimName: absent}]
  requests: [{cpu: 500m}, {cpu: "500"}, {memory: 900Gi}, {ephemeral-storage: 10Mi}, {ephemeral-storage: 900Ti}]
  limits:
    - {cpu: "1"}
    - {memory: 900Gi}
    - {ephemeral-storage: 1Gi}
    - {ephemeral-storage: 900Ti}
    - {example.com/device: "1"}
    - {hugepages-2Mi: 64Mi}
  containers.resources:
    - {requests: {memory: 70m}, limits: {memory: 170m}}
    - {requests: {memory: 2Mi}, limits: {memory: 4Mi}}
    - {requests: {memory: 128Mi}, limits: {memory: 128Mi}}
    - {requests: null, limits: {cpu: "500"}}
    - {requests: null, limits: {memory: 900Gi}}
  requests.cpu: ["1", "100"]
  requests.memory: [70m, 170Mi]
  limits.memory: [100Mi, 170Gi]

  # Containers
  containers:
    - {name: extra, image: "registry.k8s.io/pause:3.10"}
    - {name: extra, image: "registry.k8s.io/pause:3.10", resources: {limits: {cpu: "500"}}}
    - {name: extra, image: "registry.k8s.io/pause:3.10", readinessProbe: {tcpSocket: {port: 81}, periodSeconds: 1}}
    - {name: extra, image: "registry.k8s.io/coredns/coredns:vRELEASE", args: [-version]}
  initContainers:
    - {name: extra, image: "registry.k8s.io/pause:3.10"}
    - {name: extra, image: "registry.k8s.io/pause:3.10", restartPolicy: Always}
    - {name: extra, image: "registry.k8s.io/pause:3.10", restartPolicy: Always, resources: {requests: {cpu: 1950m}}}
    - {name: extra, image: "registry.k8s.io/coredns/coredns:vRELEASE", args: [-version]}
    - {name: extra, image: "registry.k8s.io/coredns/coredns:vRELEASE", args: [-version], resources: {requests: {cpu: "500"}}}
    - {name: extra, image: "registry.k8s.io/coredns/coredns:vRELEASE", command: [sh, -c, "true"]}
  # Each is on the node, or else is not in the stock registry either.
  containers.image:
    - registry.k8s.io/coredns/coredns:RELEASE
    - registry.k8s.io/coredns/coredns
    - registry.k8s.io/pause:3.10
    - localhost/coredns:RELEASE
  containers.command: [/coredns, coredns, /bin/sh]
  exec: [{command: [/coredns, -version]}, {command: [sh, -c, "exit 0"]}, {command: [sleep, "1"]}]
  args: [-quiet, -dns.port=1053, -version, --verbose, extra, -pidfile=/coredns.pid]
  workingDir: [/etc/coredns, /absent]
  terminationMessagePath: [/tmp/message]
  containers.env:
    - {name: GOMAXPROCS, value: "2"}
    - {name: GOMEMLIMIT, value: 150MiB}
    - {name: KUBERNETES_SERVICE_HOST, value: 192.0.2.99}
    - {name: KUBERNETES_SERVICE_HOST, value: 10.96.0.1}
    - {name: KUBERNETES_SERVICE_PORT, value: "8443"}
    - {name: EXTRA, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
    - {name: EXTRA, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
    - {name: EXTRA, valueFrom: {configMapKeyRef: {name: coredns, key: Corefile}}}
    - {name: EXTRA, valueFrom: {configMapKeyRef: {name: coredns, key: absent}}}
    - {name: EXTRA, valueFrom: {configMapKeyRef: {name: absent, key: absent, optional: true}}}
    - {name: EXTRA, valueFrom: {secretKeyRef: {name: absent, key: absent}}}
  containerPort: [5353, 53]
  hostPort: [53, 5353]
  hostIP: [192.0.2.1]
  httpGet.port: [8080, 8181, health, dns-tcp, absent, 9153]
  tcpSocket.port: [53, 8181, 81, dns-tcp, absent]
  grpc.port: [8080]
  httpGet.path: [/health, /ready, /]
  host: [127.0.0.1]
  initialDelaySeconds: [2]
  readinessProbe.initialDelaySeconds: [2, 3600]
  conditionType: [example.com/approved, ContainersReady]
  runAsUser: [0, 1000]
  runAsGroup: [0, 1000]
  fsGroup: [1000]
  supplementalGroups: [1000]
  capabilities.add: [NET_RAW, CHOWN]
  capabilities.drop: [NET_BIND_SERVICE, NET_RAW]
  seccompProfile: [{type: RuntimeDefault}, {type: Unconfined}, {type: Localhost, localhostProfile: absent.json}]
  seLinuxOptions: [{level: "s0:c1,c2"}]
  # Each belongs to the pod's own network namespace.
  sysctls:
    - {name: net.ipv4.ip_unprivileged_port_start, value: "53"}
    - {name: net.ipv4.tcp_keepalive_time, value: "600"}
    - {name: net.core.somaxconn, value: "1024"}
    - {name: net.ipv4.tcp_tw_reuse, value: "1"}
  searches: [example.com]
  dnsConfig.options: [{name: ndots, value: "2"}]
  hostAliases: [{ip: 192.0.2.99, hostnames: [extra.example]}]

  # Volumes
  configMap.name: [kube-root-ca.crt, absent]
  configMapRef.name: [coredns, absent]
  secretName: [absent]
  claimName: [absent]
  items.key: [Corefile, absent]
  defaultMode: [0, 256, 292]
  mode: [0, 256]
  sizeLimit: [10Mi]
  fieldPath: [metadata.name]
  expirationSeconds: [3600]
  mountPath: [/extra, /etc, /var/run/secrets/kubernetes.io/serviceaccount]
  subPath: [Corefile, absent]

  # The Service
  clusterIP: [None, 10.96.0.11]
  externalIPs: [192.0.2.80]
  externalName: [dns.example]
  ports.port: [5353, 853]
  targetPort: [53, 5353, dns, dns-tcp, absent]
  protocol: [TCP, UDP, SCTP]
  appProtocol: [dns]
  loadBalancerIP: [192.0.2.80]
  trafficDistribution: [PreferClose, PreferSameNode]

  # Rights
  verbs: [get, "*"]
  rules.resources: ["*"]
  apiGroups: ["*", apps]
  subjects.name: [default]
  subjects.namespace: [default]

# What a new object of each type starts with, where validation wants more than the schema requires.
starts:
  Probe: {periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 7}
  HTTPGetAction: {path: /health}
  PodAffinityTerm: {labelSelector: {matchLabels: {k8s-app: kube-dns}}}
  TopologySpreadConstraint: {whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {k8s-app: kube-dns}}}
  Toleration: {operator: Exists}
  VolumeMount: {name: config}
  ConfigMapVolumeSource: {name: absent}
  ConfigMapEnvSource: {name: absent}
  ConfigMapProjection: {name: absent}
  SecretVolumeSource: {secretName: absent}
  SecretEnvSource: {name: absent}
  SecretProjection: {name: absent}
  ServicePort: {name: extra}
