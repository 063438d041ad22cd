apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
        errors
        health
        ready
        kubernetes cluster.local
        forward . {{ .Values.upstream }}
        {{ .Values.plugins }}
    }
    import /custom/*.server
