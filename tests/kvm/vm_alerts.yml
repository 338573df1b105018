# For `promtool test rules`. Each VM has two vCPUs; db is healthy.
rule_files: [../../conf/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'hyptraced_hyp_vm_vcpus{instance="a", vm="web"}', values: "2x20"}
      - {series: 'hyptraced_hyp_vm_waited_behind_seconds_total{instance="a", vm="web", culprit="noisy", kind="vm"}', values: "0+30x20"}
      - {series: 'hyptraced_hyp_vm_waited_behind_seconds_total{instance="a", vm="web", culprit="web.service", kind="limit"}', values: "0+36x20"}
      - {series: 'hyptraced_hyp_vm_throttled_seconds_total{instance="a", vm="web"}', values: "0+36x20"}
      - {series: 'hyptraced_hyp_vm_wait_seconds_total{instance="a", vm="web"}', values: "0+66x20"}
      - {series: 'hyptraced_hyp_vm_lost_seconds_total{instance="a", vm="web"}', values: "0+114x20"}
      - {series: 'hyptraced_hyp_vm_vcpus{instance="a", vm="db"}', values: "2x20"}
      - {series: 'hyptraced_hyp_vm_waited_behind_seconds_total{instance="a", vm="db", culprit="web", kind="vm"}', values: "0+15x20"}
      - {series: 'hyptraced_hyp_vm_throttled_seconds_total{instance="a", vm="db"}', values: "0x20"}
      - {series: 'hyptraced_hyp_vm_wait_seconds_total{instance="a", vm="db"}', values: "0+15x20"}
      - {series: 'hyptraced_hyp_vm_lost_seconds_total{instance="a", vm="db"}', values: "0+16x20"}
    alert_rule_test:
      - eval_time: 15m
        alertname: HyptracedVmStarved
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, vm: web, culprit: noisy, kind: vm}
            exp_annotations: {summary: "web on a waits behind noisy 25% of the time"}
      - eval_time: 15m
        alertname: HyptracedVmThrottled
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, vm: web}
            exp_annotations: {summary: "web on a is held by its own CPU limit 30% of the time"}
      - eval_time: 15m
        alertname: HyptracedVmBlocked
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, vm: web}
            exp_annotations: {summary: "web on a cannot run 40% of the time; run hyptracectl why --vm"}
