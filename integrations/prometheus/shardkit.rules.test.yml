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
