# RKE2 installs CoreDNS with a Helm job. Unless its HelmChart says `failurePolicy: retry`, the job answers a failed
# upgrade with `helm uninstall` and a fresh install. One denied write would set that off, and a second would leave
# it half done, so the job is exempt from every rule. Its writes are still reported.
apiVersion: dnsguard.dev/v1
kind: Policy
exemptions:
  - users: ["system:serviceaccount:kube-system:helm-rke2-coredns"]
    rules: ["*"]
    reason: RKE2's Helm job reinstalls CoreDNS when an upgrade fails
