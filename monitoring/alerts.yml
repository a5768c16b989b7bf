# Prometheus alert rules for `stoker export`. Add this file to rule_files.
groups:
  - name: stoker
    rules:
      - alert: GpuHeldIdle
        expr: stoker_job_verdict{verdict="idle-holder"} == 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.user }}'s process {{ $labels.pid }} on {{ $labels.instance }} has held GPU memory unused for an hour."

      - alert: GpuHeldByOrphans
        expr: stoker_job_verdict{verdict="orphan-holder"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Workers of {{ $labels.user }}'s dead job on {{ $labels.instance }} keep its GPU memory."

      # By the wait and not by the verdict, which may move between causes while the job stays starved.
      - alert: GpuStarved
        expr: avg_over_time(stoker_job_input_wait_ratio[10m]) > 0.3 and stoker_job_input_wait_ratio
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.user }}'s job {{ $labels.pid }} on {{ $labels.instance }} waits for data {{ $value | humanizePercentage }} of the time."
          description: "Run `stoker doctor {{ $labels.pid }}` there for the cause and the fix."

      - alert: TrainingStuck
        expr: stoker_job_verdict{verdict=~"hang|worker-died"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.user }}'s job {{ $labels.pid }} on {{ $labels.instance }} makes no progress ({{ $labels.verdict }})."

      - alert: TrainingRunningOut
        expr: stoker_job_verdict{verdict=~"memory-growth|shm-exhausted|fd-exhausted"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.user }}'s job {{ $labels.pid }} on {{ $labels.instance }} is heading for a crash ({{ $labels.verdict }})."

      - alert: GpuThrottled
        expr: avg_over_time(stoker_gpu_slowdown[10m]) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Heat or the power brake holds down GPU {{ $labels.gpu }} of {{ $labels.instance }}."

      - alert: GpuNotAnswering
        expr: stoker_gpu_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} does not answer."

      - alert: GpuDriverNotAnswering
        expr: stoker_driver_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The NVIDIA driver of {{ $labels.instance }} does not answer."
