# `microk8s disable dns` deletes the Deployment and then the rest. The default policy stops it at that first step,
# with DNS intact. Use this one while you do mean to disable the add-on. It lifts all three rules, since the script
# gives up at its first error.
apiVersion: dnsguard.dev/v1
kind: Policy
exemptions:
  - users: [admin] # see `microk8s kubectl auth whoami`
    rules: [no-provider, missing-dependency, service-deletion]
    reason: disabling the dns add-on to enable it with other settings
    # expires: 2030-01-31T18:00:00Z
