# The policy file (docs/policy.md). It shapes the webhook configurations too, so change it with `helm upgrade`.
policy: {}
#  mode: Audit
#  placement:
#    controlPlane: Fallback
#  probe:
#    names: [example.com]

image:
  # No image is published: build the Dockerfile, push it to your registry, and name it here.
  repository: localhost/dnsguard
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:..., which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
#  - name: registry-login

replicas: 2
# More arguments for `dnsguard serve`, and more environment variables.
extraArgs: []
extraEnv: []

resources:
  requests:
    cpu: 10m
    memory: 48Mi
  limits:
    memory: 256Mi

# For control planes that cannot reach pod addresses, such as EKS with an overlay network.
hostNetwork: false
ports:
  # 10250 is open from a private GKE control plane. On Fargate it is the kubelet's: choose another, such as 9443.
  webhook: 10250
  admin: 8080
# Used instead under hostNetwork, where the kubelet has 10250.
hostPorts:
  webhook: 10271
  admin: 10272

priorityClassName: system-cluster-critical
# The ResourceQuota without which GKE admits no pod of a system priority class. Elsewhere it does no harm.
priorityQuota: true
nodeSelector:
  kubernetes.io/os: linux
# The guard has to run when the workers are scaled to zero: that is when DNS pods need placing.
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  - {key: CriticalAddonsOnly, operator: Exists}
affinity: {}
# The node labels that replicas are spread over, where there is room. Add topology.kubernetes.io/zone only if
# your nodes have it: the scheduler does no spreading over a node that lacks one of these.
spreadOver: [kubernetes.io/hostname]
podAnnotations: {}
podLabels: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Have cert-manager issue the certificate. Otherwise dnsguard makes and renews its own.
certManager:
  enabled: false
  # {name, kind, group} of an issuer that fills in ca.crt. Empty makes a CA for this release.
  issuerRef: {}

# PEM. If it is set, the webhook answers only callers with a certificate of one of these CAs. The API server has to be
# set up to present one first (docs/installing.md), or all its calls fail.
clientCA: ""

networkPolicy:
  enabled: false
  # Who may reach the webhook's port, as the `from` of a NetworkPolicy: where the API server's calls come from.
  webhookFrom: []
  #  - ipBlock: {cidr: 10.0.0.0/28}
  # Who may read the metrics. Empty lets anyone. The kubelet's probes always pass.
  adminFrom: []

# A CronJob that runs `dnsguard audit` and stores the result as a ClusterReport, for Policy Reporter. It needs the
# OpenReports CRDs. Its own ServiceAccount may read, and write only that report.
scheduledAudit:
  enabled: false
  schedule: "17 * * * *"
  # More arguments for `dnsguard audit`, such as --fail-on=error to make the Job fail.
  extraArgs: []
  # Empty takes the guard's.
  resources: {}

monitoring:
  # The first two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
