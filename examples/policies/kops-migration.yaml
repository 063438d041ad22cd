# Moving a kOps cluster from kube-dns to CoreDNS. kOps adds the coredns Deployment and leaves kube-dns for you to
# remove. Only the overlap is exempt: kube-dns still cannot go until CoreDNS has a Ready pod.
apiVersion: dnsguard.dev/v1
kind: Policy
exemptions:
  - users: [kops]
    rules: [second-provider]
    reason: kOps adds CoreDNS beside kube-dns
    # expires: 2030-01-31T18:00:00Z
