# Example alert rules for Prometheus. The scrape job is taken to be named "hyptraced".
groups:
  - name: hyptraced
    rules:
      # These three follow the daemon's own rules, which have their delays built in.
      - alert: HyptracedCritical
        expr: hyptraced_health_rule_status == 2
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.rule }} is critical on {{ $labels.instance }}; run hyptracectl check"
      - alert: HyptracedWarning
        expr: hyptraced_health_rule_status == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.rule }} has warned for 5 minutes on {{ $labels.instance }}"
      - alert: HyptracedBlind
        expr: hyptraced_health_status == 3
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "A source is blind on {{ $labels.instance }}; run hyptracectl status"
      - alert: HyptracedDown
        expr: up{job="hyptraced"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "hyptraced does not answer on {{ $labels.instance }}"
      # Divide by the covered time, not the wall time, or gaps would pull the share down.
      - alert: HyptracedCpuInHypervisor
        expr: >
          rate(hyptraced_hyp_cpu_hypervisor_seconds_total[5m])
          / rate(hyptraced_hyp_cpu_covered_seconds_total[5m]) > 0.3
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "CPU {{ $labels.cpu }} of {{ $labels.instance }} is in the hypervisor {{ $value | humanizePercentage }} of the time"
      # A VM's time is that of all its vCPUs, so divide by their number.
      - alert: HyptracedVmStarved
        expr: >
          rate(hyptraced_hyp_vm_waited_behind_seconds_total{kind!="limit"}[5m])
          / on (instance, vm, uuid, pod) group_left hyptraced_hyp_vm_vcpus > 0.2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.vm }} on {{ $labels.instance }} waits behind {{ $labels.culprit }} {{ $value | humanizePercentage }} of the time"
      - alert: HyptracedVmThrottled
        expr: rate(hyptraced_hyp_vm_throttled_seconds_total[5m]) / hyptraced_hyp_vm_vcpus > 0.2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.vm }} on {{ $labels.instance }} is held by its own CPU limit {{ $value | humanizePercentage }} of the time"
      - alert: HyptracedVmBlocked
        expr: >
          (rate(hyptraced_hyp_vm_lost_seconds_total[5m]) - rate(hyptraced_hyp_vm_wait_seconds_total[5m]))
          / hyptraced_hyp_vm_vcpus > 0.2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.vm }} on {{ $labels.instance }} cannot run {{ $value | humanizePercentage }} of the time; run hyptracectl why --vm"
