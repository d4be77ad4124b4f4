#!/usr/bin/env bats
# The one loop: metrics in every kind of run, and a target that changes under it.

load ../common
load live

@test "a launched reactor's load is its own counter's" {
    exits 142 shardprof -o run.json -- sharddemo --cpuset "$CPU0,$CPU1" --seconds 4 --load 1:work=60
    output=$(<run.json)
    holds '.metrics != null and .shards[1].load_source == "counter" and (.shards[1].load | near(60; 6))'
}

@test "with --paused, the counter covers the phases and not the pause" {
    start_demo --load 1:work=60
    local demo=$PID
    spawn shardprof -p "$demo" --paused -o run.json
    sleep 0.7
    kill -USR1 "$PID" && sleep 1 && kill -USR2 "$PID" && sleep 0.2
    kill -STOP "$demo" && sleep 1 && kill -CONT "$demo" && sleep 0.2
    kill -USR1 "$PID" && sleep 1 && kill -TERM "$PID"
    wait "$PID"
    output=$(<run.json)
    holds '(.seconds | near(2; 0.2)) and .shards[1].load_source == "counter" and (.shards[1].load | near(60; 6))'
}

@test "a shard that starts late is measured from then on" {
    printf '%s\n' '[runtime]' 'format = 1' 'name = late' '[shards]' 'thread = late-%shard' '[polling]' 'mode = never' >late.ini
    start late_shard
    exits 0 shardprof -p "$PID" --runtime late.ini -d 3 --json
    holds '[.shards[].shard] == [0, 1] and .shards[1].load > 90 and .shards[1].samples > 400 and .shards[1].top[0].function == "compute"'
}

@test "a script that becomes a reactor is followed" {
    spawn sh -c "sleep 0.5; exec sharddemo --cpuset $CPU0,$CPU1 --load 1:work=60"
    exits 0 shardprof -p "$PID" -d 4 --json
    holds '.name == "sharddemo" and .runtime == "demo" and [.shards[].shard] == [0, 1] and (.shards[1].load | near(60; 6))'
}

@test "a description adds a series, which a recording keeps with its origin" {
    printf '%s\n' '[runtime]' 'format = 1' 'name = demo' 'extends = demo' '[metrics]' 'counter = done demo_tasks_total' >more.ini
    start_demo --sleep --load 1:work=60
    local before=$((${EPOCHREALTIME/[.,]/} / 1000))
    exits 0 shardprof -p "$PID" --runtime more.ini -d 1 -o run.shardprof --json
    local live=$output
    holds '.shards[1].series[0] | .name == "done" and .per_second > 10'
    holds ".origin | .host == \"$(uname -n)\" and .kernel == \"$(uname -r)\" and (.started_unix_ms | near($before; 1000))"
    exits 0 shardprof report run.shardprof --json
    [[ $output == "$live" ]]
}

@test "--verbose says what each source found, tried and cost, and leaves the output alone" {
    start_demo --load 1:work=60
    exits 0 shardprof -d 1 --verbose --json
    holds '.shards | length == 2'
    [[ $stderr == *"threads: sharddemo (pid $PID) has "*" 2 shards"* && $stderr == *"samples: cpu-clock at 499 Hz"* ]]
    [[ $stderr =~ metrics:\ http[^\ ]*\ gave\ [1-9] && $stderr =~ samples:\ took\ [0-9.]+\ ms\ of\ CPU.*\ [1-9][0-9]{2,}\ events ]]
    exits 0 shardprof -d 0.3 --verbose --stalls off --metrics 127.0.0.1:9
    [[ $stderr == *"metrics: tried http://127.0.0.1:9/"*refused* && $stderr == *"heartbeat: not read: --stalls is off"* ]]
    exits 0 shardstat --verbose --metrics none 0.2 1
    [[ $stderr == *"metrics: --metrics is none"* && $stderr == *"thread counters: took "* ]]
    exits 0 shardstat 0.2 1
    [[ -z $stderr ]]
}
