# For `promtool test rules`.
rule_files: [../../conf/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'hyptraced_health_rule_status{instance="a", rule="stuck_fence"}', values: "0 0 2 0x40"}
      - {series: 'hyptraced_health_rule_status{instance="a", rule="long_stay"}', values: "1 1 0 1x40"}
      - {series: 'hyptraced_health_status{instance="b"}', values: "3x40"}
      - {series: 'up{instance="c", job="hyptraced"}', values: "1 0x40"}
      # CPU 0 is traced a tenth of the time, and is in the hypervisor for half of that.
      - {series: 'hyptraced_hyp_cpu_hypervisor_seconds_total{instance="a", cpu="0"}', values: "0+3x40"}
      - {series: 'hyptraced_hyp_cpu_covered_seconds_total{instance="a", cpu="0"}', values: "0+6x40"}
      - {series: 'hyptraced_hyp_cpu_hypervisor_seconds_total{instance="a", cpu="1"}', values: "0+3x40"}
      - {series: 'hyptraced_hyp_cpu_covered_seconds_total{instance="a", cpu="1"}', values: "0+60x40"}
    alert_rule_test:
      - {eval_time: 1m, alertname: HyptracedCritical}
      - eval_time: 2m
        alertname: HyptracedCritical
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, rule: stuck_fence}
            exp_annotations: {summary: "stuck_fence is critical on a; run hyptracectl check"}
      - {eval_time: 6m, alertname: HyptracedWarning}
      - eval_time: 9m
        alertname: HyptracedWarning
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, rule: long_stay}
            exp_annotations: {summary: "long_stay has warned for 5 minutes on a"}
      - eval_time: 31m
        alertname: HyptracedBlind
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: "A source is blind on b; run hyptracectl status"}
      - eval_time: 7m
        alertname: HyptracedDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: c, job: hyptraced}
            exp_annotations: {summary: "hyptraced does not answer on c"}
      - eval_time: 20m
        alertname: HyptracedCpuInHypervisor
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cpu: "0"}
            exp_annotations: {summary: "CPU 0 of a is in the hypervisor 50% of the time"}
