groups:
  - name: dnsguard
    # With a scrape every 30 s, DnsguardDnsDown then fires within two minutes.
    interval: 15s
    rules:
      - alert: DnsguardDnsDown
        expr: max(dnsguard_dns_up) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: Cluster DNS does not answer. Run `dnsguard audit` for the cause, and `dnsguard undo` to take back the last change.
      - alert: DnsguardDnsDegraded
        expr: min(avg_over_time(dnsguard_dns_up[5m])) < 0.8 and max(dnsguard_dns_up) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Cluster DNS answers only at times, or only some dnsguard replicas. Their logs say which look-up fails.
      - alert: DnsguardDnsUnserved
        expr: max by (rule) (dnsguard_standing_faults{severity="error", rule=~"no-provider|service-deletion"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Cluster DNS has no Service, no provider or no Ready pod. Run `dnsguard audit` for the cause.
      - alert: DnsguardDown
        expr: absent(up{job="dnsguard"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No dnsguard replica is up, so writes to cluster DNS pass unjudged.
      - alert: DnsguardCallsFailing
        # The API server's own counts: only it knows of calls that never arrived.
        expr: |-
          sum(rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]dnsguard[.]dev"}[15m])) > 0
          or sum(rate(apiserver_admission_webhook_rejection_count{name=~".+[.]dnsguard[.]dev", error_type="calling_webhook_error"}[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The API server's calls to dnsguard keep failing. Run `dnsguard audit` to test the path.
      - alert: DnsguardStandingFault
        expr: max by (rule) (dnsguard_standing_faults{severity="error", rule!~"no-provider|service-deletion"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Cluster DNS has a {{ $labels.rule }} fault. Run `dnsguard audit` to see it.
      - alert: DnsguardDenying
        expr: sum by (rule) (increase(dnsguard_findings_total{outcome="denied"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Writes keep being denied by {{ $labels.rule }}; a controller may be stuck. The Events say whose.
      - alert: DnsguardStateStale
        expr: max(dnsguard_watch_staleness_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: A dnsguard replica has lost its watches, and judges by an old picture of the cluster.
      - alert: DnsguardObjectsLeftOut
        expr: max by (kind) (dnsguard_objects_left_out) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: dnsguard has no room for some objects of the kind {{ $labels.kind }}, and skips the checks that need them. Its log names them.
      - alert: DnsguardCallerUnverified
        expr: min(dnsguard_verifies_callers) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: dnsguard cannot tell the API server from other callers, so it gives no details and records no authors. Its log says why.
      - alert: DnsguardNamespaceUnreadable
        expr: max(dnsguard_unreadable_namespaces) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: dnsguard may not read a namespace that it guards. Run `dnsguard audit` to see which.
      - alert: DnsguardHistoryFailing
        expr: sum(increase(dnsguard_history_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: dnsguard cannot record changes, so `dnsguard undo` will not have them. Its log says why.
      - alert: DnsguardPolicyInvalid
        expr: min(dnsguard_policy_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: dnsguard's policy file is bad, and a replica that restarts will not come up. Its log names the line.
      - alert: DnsguardCertificateExpiring
        # The gauge is 0 until a replica has a certificate.
        expr: min(dnsguard_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: dnsguard's certificate expires within a week, and has not been renewed.
