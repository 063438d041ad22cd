apiVersion: v2
name: dns
version: 1.0.0
description: The ConfigMap and the Deployment of tests/support/coredns.yaml, as a team would release them
