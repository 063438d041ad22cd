apiVersion: v2
name: dnsguard
description: An admission webhook that keeps a write to the Kubernetes API from taking cluster DNS down
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
keywords: [dns, coredns, admission, webhook]
annotations:
  artifacthub.io/license: Apache-2.0
