# For `promtool test rules`.
rule_files:
  - ../../../monitoring/alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: stoker_job_verdict{instance="node1",pid="7",user="user1",verdict="idle-holder"}
        values: 1x70
      - series: stoker_job_input_wait_ratio{instance="node1",pid="8",user="user2"}
        values: 0.44x70
      - series: stoker_job_input_wait_ratio{instance="node1",pid="9",user="user3"}
        values: 0.9x5 0.02x65
    alert_rule_test:
      - alertname: GpuHeldIdle
        eval_time: 50m
      - alertname: GpuHeldIdle
        eval_time: 65m
        exp_alerts:
          - exp_labels: { instance: node1, pid: "7", user: user1, verdict: idle-holder, severity: info }
            exp_annotations:
              summary: user1's process 7 on node1 has held GPU memory unused for an hour.
      - alertname: GpuStarved
        eval_time: 35m
        exp_alerts:
          - exp_labels: { instance: node1, pid: "8", user: user2, severity: info }
            exp_annotations:
              summary: user2's job 8 on node1 waits for data 44% of the time.
              description: Run `stoker doctor 8` there for the cause and the fix.
