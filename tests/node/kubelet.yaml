apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDNS: [10.96.0.10]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
# The API server has no certificate to show for logs and port forwarding. Nothing outside the namespace can connect.
authentication: {anonymous: {enabled: true}}
authorization: {mode: AlwaysAllow}
# The rest keeps the kubelet from managing a machine that is not its own.
featureGates:
  KubeletInUserNamespace: true
  # With no QoS cgroups, the 1.34 kubelet panics in a resize when a starting pod is force-deleted.
  InPlacePodVerticalScaling: false
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
evictionHard: {}
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
