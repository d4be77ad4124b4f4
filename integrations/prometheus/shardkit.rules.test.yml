# For 'promtool test rules'. Series have a value every 20 s, so a busy counter that rises by 20000 ms is at 100%.
rule_files: [shardkit.rules.yml]
evaluation_interval: 20s
tests:
  - name: one of two shards is pegged
    interval: 20s
    input_series:
      - { series: 'scylla_reactor_cpu_busy_ms{instance="a",shard="0"}', values: '0+2000x50' }
      - { series: 'scylla_reactor_cpu_busy_ms{instance="a",shard="1"}', values: '0+19000x50' }
    alert_rule_test:
      - eval_time: 15m
        alertname: ShardPegged
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1" }
            exp_annotations: { summary: "Shard 1 of a is pegged, at 95%.", next: shardprof -s 1 }
      - eval_time: 15m
        alertname: ShardImbalanced
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1" }
            exp_annotations: { summary: "Shard 1 of a is far busier than the others, at 95%.", next: shardprof -s 1 }
      - { eval_time: 15m, alertname: ShardStarved }
      - { eval_time: 15m, alertname: ShardStalling }

  - name: one of two is at 80%, by Redpanda's public counter
    interval: 20s
    input_series:
      - { series: 'redpanda_cpu_busy_seconds_total{instance="a",shard="0"}', values: '0+10x50' }
      - { series: 'redpanda_cpu_busy_seconds_total{instance="a",shard="1"}', values: '0+16x50' }
    alert_rule_test:
      - { eval_time: 15m, alertname: ShardPegged }
      - eval_time: 15m
        alertname: ShardImbalanced
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1" }
            exp_annotations: { summary: "Shard 1 of a is far busier than the others, at 80%.", next: shardprof -s 1 }
      - { eval_time: 15m, alertname: ShardStarved }
      - { eval_time: 15m, alertname: ShardStalling }

  - name: a busy and even node is healthy, with one stall and steal that drifts down
    interval: 20s
    input_series:
      - { series: 'scylla_reactor_cpu_busy_ms{instance="a",shard="0"}', values: '0+15000x50' }
      - { series: 'scylla_reactor_cpu_busy_ms{instance="a",shard="1"}', values: '0+17000x50' }
      - { series: 'scylla_reactor_cpu_steal_time_ms{instance="a",shard="1"}', values: '90000-100x50' }
      - { series: 'scylla_stall_detector_reported{instance="a",shard="1"}', values: '0+0x30 1+0x20' }
    alert_rule_test:
      - { eval_time: 15m, alertname: ShardPegged }
      - { eval_time: 15m, alertname: ShardImbalanced }
      - { eval_time: 15m, alertname: ShardStarved }
      - { eval_time: 15m, alertname: ShardStalling }

  - name: compaction may take what is left
    interval: 20s
    input_series:
      - { series: 'scylla_reactor_cpu_busy_ms{instance="a",shard="0"}', values: '0+4000x50' }
      - { series: 'scylla_reactor_cpu_busy_ms{instance="a",shard="1"}', values: '0+20000x50' }
      - { series: 'scylla_scheduler_runtime_ms{instance="a",shard="1",group="compaction"}', values: '0+15000x50' }
    alert_rule_test:
      - { eval_time: 15m, alertname: ShardPegged }
      - { eval_time: 15m, alertname: ShardImbalanced }
      - { eval_time: 15m, alertname: ShardStarved }
      - { eval_time: 15m, alertname: ShardStalling }

  - name: a single shard has nothing to be imbalanced against
    interval: 20s
    input_series:
      - { series: 'scylla_reactor_cpu_busy_ms{instance="a",shard="1"}', values: '0+16000x50' }
    alert_rule_test:
      - { eval_time: 15m, alertname: ShardPegged }
      - { eval_time: 15m, alertname: ShardImbalanced }
      - { eval_time: 15m, alertname: ShardStarved }
      - { eval_time: 15m, alertname: ShardStalling }

  - name: a shard is starved, and stalls
    interval: 20s
    input_series:
      - { series: 'vectorized_reactor_cpu_steal_time_ms{instance="a",shard="0"}', values: '0+100x50' }
      - { series: 'vectorized_reactor_cpu_steal_time_ms{instance="a",shard="1"}', values: '0+10000x50' }
      - { series: 'vectorized_stall_detector_reported{instance="a",shard="1"}', values: '0+1x50' }
    alert_rule_test:
      - { eval_time: 15m, alertname: ShardPegged }
      - { eval_time: 15m, alertname: ShardImbalanced }
      - eval_time: 15m
        alertname: ShardStarved
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1" }
            exp_annotations: { summary: "Shard 1 of a is kept from its CPU 50% of the time.", next: shardprof -s 1 }
      - eval_time: 15m
        alertname: ShardStalling
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1" }
            exp_annotations: { summary: "Shard 1 of a keeps stalling.", next: shardprof -s 1 }

  - name: a textfile raises them all
    interval: 20s
    input_series:
      - { series: 'shardkit_shard_load_ratio{instance="a",shard="0",textfile="x.prom"}', values: '0.25+0x50' }
      - { series: 'shardkit_shard_load_ratio{instance="a",shard="1",textfile="x.prom"}', values: '1+0x50' }
      - { series: 'shardkit_shard_time_ratio{instance="a",shard="1",textfile="x.prom",state="waiting"}', values: '0.25+0x50' }
      - { series: 'shardkit_finding{instance="a",shard="1",textfile="x.prom",id="blocked"}', values: '1+0x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="a",textfile="x.prom"}', values: '0+20x50' }
    alert_rule_test:
      - eval_time: 15m
        alertname: ShardPegged
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1", textfile: x.prom }
            exp_annotations: { summary: "Shard 1 of a is pegged, at 100%.", next: shardprof -s 1 }
      - eval_time: 15m
        alertname: ShardImbalanced
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1", textfile: x.prom }
            exp_annotations: { summary: "Shard 1 of a is far busier than the others, at 100%.", next: shardprof -s 1 }
      - eval_time: 15m
        alertname: ShardStarved
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1", textfile: x.prom }
            exp_annotations: { summary: "Shard 1 of a is kept from its CPU 25% of the time.", next: shardprof -s 1 }
      - eval_time: 15m
        alertname: ShardStalling
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1", textfile: x.prom }
            exp_annotations: { summary: "Shard 1 of a keeps stalling.", next: shardprof -s 1 }

  - name: a textfile's warnings about queues and overheads raise theirs, and its notes none
    interval: 20s
    input_series:
      - { series: 'shardkit_finding{instance="a",shard="0",id="io-queue",level="note"}', values: '1+0x50' }
      - { series: 'shardkit_finding{instance="a",shard="1",id="slow-disk",level="warning"}', values: '1+0x50' }
      - { series: 'shardkit_finding{instance="a",shard="2",id="backlog",level="warning"}', values: '1+0x50' }
      - { series: 'shardkit_finding{instance="a",shard="3",id="exceptions",level="warning"}', values: '_x20 1 stale' }
      - { series: 'shardkit_finding{instance="old",shard="1",id="slow-disk",level="warning"}', values: '1+0x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="a"}', values: '0+20x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="old"}', values: '0+0x50' }
    alert_rule_test:
      - eval_time: 15m
        alertname: ShardWaitsForDisk
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1", id: slow-disk }
            exp_annotations: { summary: "Shard 1 of a waits for its disk (slow-disk).", next: shardstat --io 1 }
      - eval_time: 15m
        alertname: ShardBacklog
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "2", id: backlog }
            exp_annotations: { summary: "Shard 2 of a has tasks that wait long for their turn.", next: shardprof -s 2 }
      - eval_time: 15m
        alertname: ShardOverhead
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "3", id: exceptions }
            exp_annotations: { summary: "Shard 3 of a loses time to exceptions.", next: shardprof -s 3 }
      - { eval_time: 5m, alertname: ShardOverhead }

  - name: a textfile that is no longer written raises none
    interval: 20s
    input_series:
      - { series: 'shardkit_shard_load_ratio{instance="a",shard="0",textfile="x.prom"}', values: '0.25+0x50' }
      - { series: 'shardkit_shard_load_ratio{instance="a",shard="1",textfile="x.prom"}', values: '1+0x50' }
      - { series: 'shardkit_shard_time_ratio{instance="a",shard="1",textfile="x.prom",state="waiting"}', values: '0.25+0x50' }
      - { series: 'shardkit_finding{instance="a",shard="1",textfile="x.prom",id="blocked"}', values: '1+0x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="a",textfile="x.prom"}', values: '0+0x50' }
    alert_rule_test:
      - { eval_time: 15m, alertname: ShardPegged }
      - { eval_time: 15m, alertname: ShardImbalanced }
      - { eval_time: 15m, alertname: ShardStarved }
      - { eval_time: 15m, alertname: ShardStalling }

  # Shard 0 has many short stalls, and one long one. Shard 1 has a long one every four minutes. Shard 2 has only short
  # ones, for 10% of its time.
  - name: stalls that recur between scrapes are seen in the counters
    interval: 20s
    input_series:
      - { series: 'shardkit_stalls_total{instance="a",shard="0",textfile="x.prom"}', values: '0+50x50' }
      - { series: 'shardkit_stalled_seconds_total{instance="a",shard="0",textfile="x.prom"}', values: '0+0.2x50' }
      - { series: 'shardkit_long_stalls_total{instance="a",shard="0",textfile="x.prom"}', values: '0x35 1x15' }
      - { series: 'shardkit_long_stalls_total{instance="a",shard="1",textfile="x.prom"}', values: '0x5 1x11 2x11 3x11 4x11' }
      - { series: 'shardkit_stalled_seconds_total{instance="a",shard="2",textfile="x.prom"}', values: '0+2x50' }
      - { series: 'shardkit_long_stalls_total{instance="a",shard="2",textfile="x.prom"}', values: '0+0x50' }
    alert_rule_test:
      - eval_time: 15m
        alertname: ShardStalling
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1", textfile: x.prom }
            exp_annotations: { summary: "Shard 1 of a keeps stalling.", next: shardprof -s 1 }
          - exp_labels: { severity: warning, instance: a, shard: "2", textfile: x.prom }
            exp_annotations: { summary: "Shard 2 of a keeps stalling.", next: shardprof -s 2 }

  - name: a finding and the counters raise one alert, and a restart of the writer raises none
    interval: 20s
    input_series:
      - { series: 'shardkit_long_stalls_total{instance="a",shard="0",textfile="x.prom"}', values: '0+1x50' }
      - { series: 'shardkit_finding{instance="a",shard="0",textfile="x.prom",id="stalls",level="warning"}', values: '1+0x50' }
      - { series: 'shardkit_long_stalls_total{instance="a",shard="1",textfile="x.prom"}', values: '90x30 0x20' }
      - { series: 'shardkit_update_timestamp_seconds{instance="a",textfile="x.prom"}', values: '0+20x50' }
    alert_rule_test:
      - eval_time: 15m
        alertname: ShardStalling
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "0", textfile: x.prom }
            exp_annotations: { summary: "Shard 0 of a keeps stalling.", next: shardprof -s 0 }

  - name: loop delay fires when it lasts, and not for one bad window or a stale file
    interval: 20s
    input_series:
      - { series: 'shardkit_loop_delay_seconds{instance="a",shard="0",textfile="x.prom",percentile="99"}', values: '0.001x29 3 0.001x20' }
      - { series: 'shardkit_loop_delay_seconds{instance="a",shard="0",textfile="x.prom",percentile="100"}', values: '0.03+0x50' }
      - { series: 'shardkit_loop_delay_seconds{instance="a",shard="1",textfile="x.prom",percentile="99"}', values: '0.025+0x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="a",textfile="x.prom"}', values: '0+20x50' }
      - { series: 'shardkit_loop_delay_seconds{instance="a",shard="1",textfile="old.prom",percentile="99"}', values: '0.025+0x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="a",textfile="old.prom"}', values: '0+0x50' }
    alert_rule_test:
      - eval_time: 15m
        alertname: ShardLoopDelayed
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, shard: "1", textfile: x.prom }
            exp_annotations: { summary: "Events on shard 1 of a wait 25ms for its loop (p99).", next: shardprof -s 1 }

  # a takes 0.5% of a shard and 2% of a CPU; b takes 3% of a shard; c takes 15% of a CPU; d has stopped.
  - name: our own cost fires by a shard's share or by CPU time
    interval: 20s
    input_series:
      - { series: 'shardkit_own_largest_shard_ratio{instance="a",textfile="x.prom"}', values: '0.005+0x50' }
      - { series: 'shardkit_own_cpu_seconds_total{instance="a",textfile="x.prom"}', values: '0+0.4x50' }
      - { series: 'shardkit_own_largest_shard_ratio{instance="b",textfile="x.prom"}', values: '0.03+0x50' }
      - { series: 'shardkit_own_cpu_seconds_total{instance="c",textfile="x.prom"}', values: '0+3x50' }
      - { series: 'shardkit_own_largest_shard_ratio{instance="d",textfile="x.prom"}', values: '0.03+0x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="a",textfile="x.prom"}', values: '0+20x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="b",textfile="x.prom"}', values: '0+20x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="c",textfile="x.prom"}', values: '0+20x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="d",textfile="x.prom"}', values: '0+0x50' }
    alert_rule_test:
      - eval_time: 15m
        alertname: ShardkitCostly
        exp_alerts:
          - exp_labels: { severity: warning, instance: b, textfile: x.prom }
            exp_annotations:
              summary: The writer of x.prom on b takes 2% of a shard, or 10% of a CPU.
              next: lower its --frequency, or give it a CPU that no shard uses
          - exp_labels: { severity: warning, instance: c, textfile: x.prom }
            exp_annotations:
              summary: The writer of x.prom on c takes 2% of a shard, or 10% of a CPU.
              next: lower its --frequency, or give it a CPU that no shard uses

  - name: requests fail on one node, are slow on another, and had one bad window on a third
    interval: 20s
    input_series:
      - { series: 'shardkit_update_timestamp_seconds{instance="a"}', values: '0+20x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="b"}', values: '0+20x50' }
      - { series: 'shardkit_update_timestamp_seconds{instance="c"}', values: '0+20x50' }
      - { series: 'shardkit_finding{instance="a",id="failing-requests",level="critical"}', values: '1x50' }
      - { series: 'shardkit_finding{instance="a",id="slow-client",level="warning"}', values: '1x50' }
      - { series: 'shardkit_finding{instance="b",id="slow-requests",level="warning"}', values: '1x50' }
      - { series: 'shardkit_finding{instance="b",shard="0",id="admission",level="warning"}', values: '1x50' }
      - { series: 'shardkit_finding{instance="b",shard="1",id="admission",level="warning"}', values: '1x50' }
      - { series: 'shardkit_finding{instance="c",id="failing-requests",level="warning"}', values: '_x44 1 stale' }
      - { series: 'shardkit_finding{instance="c",shard="0",id="admission",level="note"}', values: '1x50' }
      - { series: 'shardkit_finding{instance="c",shard="0",id="stalls",level="note"}', values: '1x50' }
    alert_rule_test:
      - eval_time: 15m
        alertname: RequestsFailing
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "Requests to a time out, fail or are not served.", next: shardprof }
      - eval_time: 15m
        alertname: RequestsSlow
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "Requests to b are slow.", next: shardprof }
      - eval_time: 15m
        alertname: RequestsHeldUp
        exp_alerts:
          - exp_labels: { severity: warning, instance: b, id: admission }
            exp_annotations: { summary: "Requests are held up within b (admission).", next: shardprof }
      - eval_time: 15m
        alertname: ClientConnectionsInTrouble
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, id: slow-client }
            exp_annotations: { summary: "The clients' connections to a are in trouble (slow-client).", next: shardprof }
      - { eval_time: 15m, alertname: ShardStalling }
