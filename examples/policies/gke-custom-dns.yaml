# Replacing GKE's kube-dns with a Deployment of your own, and then scaling the managed one to zero. Only the people
# who do it are exempt, so the autoscaler is denied if it tries to wake the managed Deployment afterwards.
apiVersion: dnsguard.dev/v1
kind: Policy
exemptions:
  - groups: [platform-team@example.com]
    rules: [second-provider]
    reason: our own DNS Deployment goes in beside the managed kube-dns
    # expires: 2030-01-31T18:00:00Z
