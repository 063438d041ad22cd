# The first week: report everything, and deny only the deletion of the DNS Service.
apiVersion: dnsguard.dev/v1
kind: Policy
mode: Audit
rules:
  service-deletion: Enforce
