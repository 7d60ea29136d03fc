# Alerts on the collector's metrics. Name this file under rule_files in prometheus.yml.
groups:
  - name: afterlog
    rules:
      # A series appears with its first fault, so increase() would miss that one.
      - alert: AfterlogGpuNeedsReset
        expr: afterlog_gpu_faults_total{recovery=~"reset|reboot"} > 0
        labels:
          severity: critical
        annotations:
          summary: "Drain {{ $labels.instance }}: GPU {{ $labels.device }} had {{ $labels.code }}, and needs a {{ $labels.recovery }}"

      - alert: AfterlogGpuHardwareFault
        expr: |
          afterlog_gpu_faults_total{blame="hardware", recovery!~"reset|reboot"}
            unless (afterlog_gpu_faults_total == afterlog_gpu_faults_total offset 1h)
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.device }} of {{ $labels.instance }} had {{ $labels.code }} within the hour"

      - alert: AfterlogStopped
        expr: afterlog_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The collector on {{ $labels.instance }} is stopped, so failures there are not explained"

      - alert: AfterlogCannotStore
        expr: afterlog_unsaved_processes > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The store of {{ $labels.instance }} cannot be written; see afterlog status there"

      - alert: AfterlogStoreIsFull
        expr: increase(afterlog_refusals_total{cause=~"max_size|max_incidents|keep_free"}[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The store of {{ $labels.instance }} refuses incidents for {{ $labels.cause }}"

      - alert: AfterlogReloadFailed
        expr: afterlog_reload_failed == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The settings on {{ $labels.instance }} are bad, and its collector would not start again"
