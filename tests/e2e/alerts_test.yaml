# For `promtool test rules`. Each alert fires for its fault, and not for a harmless neighbour.
rule_files: [../../deploy/helm/dnsguard/monitoring/alerts.yaml]
evaluation_interval: 15s
tests:
  - name: one replica down is no alert, and all of them is
    interval: 1m
    input_series:
      - {series: 'up{job="dnsguard", instance="a"}', values: 0x40}
      - {series: 'up{job="dnsguard", instance="b"}', values: 1x20 0x19}
    promql_expr_test:
      - {eval_time: 20m, expr: &firing 'count by (alertname, rule) (ALERTS{alertstate="firing"})'}
      - eval_time: 30m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardDown"}', value: 1}]

  - name: with no target at all it is down too
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardDown"}', value: 1}]

  - name: a single failed call, a denial and another webhook's failures are no alert
    interval: 1m
    input_series:
      - &up {series: 'up{job="dnsguard"}', values: 1x120}
      - series: 'apiserver_admission_webhook_fail_open_count{name="writes.dnsguard.dev"}'
        values: 0x5 1x54 1+1x60
      - {series: 'apiserver_admission_webhook_fail_open_count{name="other.example.test"}', values: 0+1x120}
      - series: 'apiserver_admission_webhook_rejection_count{name="writes.dnsguard.dev", error_type="no_error"}'
        values: 0+1x120
    promql_expr_test:
      - {eval_time: 28m, expr: *firing}
      - eval_time: 90m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardCallsFailing"}', value: 1}]

  - name: calls that fail closed count as well
    interval: 1m
    input_series:
      - *up
      - series: 'apiserver_admission_webhook_rejection_count{name="service-deletion.dnsguard.dev", error_type="calling_webhook_error"}'
        values: 0+1x60
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardCallsFailing"}', value: 1}]

  - name: a fault that stays alerts once, however many replicas see it, and names its rule, but a warning does not
    interval: 1m
    input_series:
      - *up
      - {series: 'dnsguard_standing_faults{rule="broken-config", severity="error", instance="a"}', values: 1x60}
      - {series: 'dnsguard_standing_faults{rule="broken-config", severity="error", instance="b"}', values: 1x60}
      - {series: 'dnsguard_standing_faults{rule="second-provider", severity="error", instance="a"}', values: 1x20 0x40}
      - {series: 'dnsguard_standing_faults{rule="blocked-traffic", severity="warning", instance="a"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: DnsguardStandingFault}
      - eval_time: 35m
        alertname: DnsguardStandingFault
        exp_alerts:
          - exp_labels: {severity: warning, rule: broken-config}
            exp_annotations: {summary: Cluster DNS has a broken-config fault. Run `dnsguard audit` to see it.}

  - name: denials that go on alert, but not one denial, nor audit mode
    interval: 1m
    input_series:
      - *up
      - {series: 'dnsguard_findings_total{rule="no-provider", outcome="denied"}', values: 0+1x60}
      - {series: 'dnsguard_findings_total{rule="service-deletion", outcome="denied"}', values: 0 1x60}
      - {series: 'dnsguard_findings_total{rule="broken-config", outcome="audited"}', values: 0+1x60}
    promql_expr_test:
      - eval_time: 35m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardDenying", rule="no-provider"}', value: 1}]

  - name: a short loss of the API server is no alert, and a long one is
    interval: 1m
    input_series:
      - *up
      - {series: dnsguard_watch_staleness_seconds, values: 0+60x10}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing}
      - eval_time: 7m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardStateStale"}', value: 1}]

  - name: objects that stay left out alert, and those of a moment do not
    interval: 1m
    input_series:
      - *up
      - {series: 'dnsguard_objects_left_out{kind="Pod"}', values: 3x5 0x15 7x30}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing}
      - eval_time: 40m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardObjectsLeftOut"}', value: 1}]

  - name: a missing token and an unreadable namespace alert once they last
    interval: 1m
    input_series:
      - *up
      - {series: dnsguard_verifies_callers, values: 0x2 1x7 0x9 1x20}
      - {series: dnsguard_unreadable_namespaces, values: 1x2 0x17 1x20}
    promql_expr_test:
      - {eval_time: 8m, expr: *firing}
      - eval_time: 18m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardCallerUnverified"}', value: 1}]
      - eval_time: 30m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardNamespaceUnreadable"}', value: 1}]

  - name: a bad policy alerts until it is mended
    interval: 1m
    input_series:
      - *up
      - {series: dnsguard_policy_valid, values: 0x10 1x10}
    promql_expr_test:
      - eval_time: 8m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardPolicyInvalid"}', value: 1}]
      - {eval_time: 15m, expr: *firing}

  - name: a certificate alerts in its last week, and a replica that has none yet does not
    interval: 1m
    input_series:
      - *up
      # A week and an hour after the test's clock starts.
      - {series: 'dnsguard_certificate_expiry_timestamp_seconds{instance="a"}', values: 608400x120}
      - {series: 'dnsguard_certificate_expiry_timestamp_seconds{instance="b"}', values: 0x120}
    promql_expr_test:
      - {eval_time: 55m, expr: *firing}
      - eval_time: 80m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardCertificateExpiring"}', value: 1}]

  - name: DNS that answers no replica is critical within two minutes, and one failed scrape is not
    interval: 30s
    input_series:
      - *up
      - {series: 'dnsguard_dns_up{instance="a"}', values: 1x3 0 1x14 0x40}
      - {series: 'dnsguard_dns_up{instance="b"}', values: 1x3 0 1x14 0x40}
    promql_expr_test:
      - {eval_time: 2m45s, expr: *firing}
      # It stopped just after the scrape at 9m30s.
      - &down
        eval_time: 11m
        expr: 'count by (alertname, severity) (ALERTS{alertstate="firing"})'
        exp_samples: [{labels: '{alertname="DnsguardDnsDown", severity="critical"}', value: 1}]
      - {<<: *down, eval_time: 29m}

  - name: DNS that answers one replica and not the other is a warning
    interval: 1m
    input_series:
      - *up
      - {series: 'dnsguard_dns_up{instance="a"}', values: 1x20}
      - {series: 'dnsguard_dns_up{instance="b"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 8m, expr: *firing}
      - eval_time: 12m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardDnsDegraded"}', value: 1}]

  - name: no Ready pod is critical at once, with the probe off too, and is not said twice
    interval: 1m
    input_series:
      - *up
      - {series: 'dnsguard_standing_faults{rule="no-provider", severity="error"}', values: 1x60}
    promql_expr_test:
      - &unserved
        eval_time: 2m
        expr: 'count by (alertname, severity) (ALERTS{alertstate="firing"})'
        exp_samples: [{labels: '{alertname="DnsguardDnsUnserved", severity="critical"}', value: 1}]
      - {<<: *unserved, eval_time: 40m}

  - name: history that keeps failing alerts, and one failure does not
    interval: 1m
    input_series:
      - *up
      - {series: dnsguard_history_failures_total, values: 0 1x30 2+12x30}
    promql_expr_test:
      - {eval_time: 17m, expr: *firing}
      - eval_time: 50m
        expr: *firing
        exp_samples: [{labels: '{alertname="DnsguardHistoryFailing"}', value: 1}]
