#!/usr/bin/env bats
# Locks, disks and hot partitions, on running programs.

load ../common
load live

@test "shards that sleep on one mutex are named, with the function that takes it" {
    start_demo --load 0:mutex=100,1:mutex=100
    exits 0 shardprof -d 2 --json
    holds 'finding("lock-contention") | .evidence.caller == "read_schema" and .evidence.shards == "0-1" and .evidence.asleep > 10'
    holds 'finding("blocked") == null and any(.shards[].overheads[]; .kind == "lock" and .percent > 20)'
}

@test "a spin loop is found without 'lock' in any name, and a recording keeps it" {
    start_demo --load 0:spin=100,1:spin=100
    exits 0 shardprof -d 2 -o spin.shardprof
    exits 0 shardprof report spin.shardprof --json
    holds 'finding("lock-contention") | .evidence.caller == "await_token" and .evidence.shards == "0-1" and .evidence.asleep == 0'
}

@test "a lock that one shard has to itself is no contention" {
    for kind in mutex spin; do
        start_demo --sleep --load "1:$kind=80"
        exits 0 shardprof -d 1 --json
        holds 'finding("lock-contention") == null and any(.passed[]; . == "lock-contention")'
        stop_all
    done
}

# scrape SECONDS: as if each of 20 shards had read for that long, and shard 7 slowly.
scrape() {
    awk -v time="$1" 'BEGIN { for (shard = 0; shard < 20; shard++) {
        printf "app_reactor_cpu_busy_ms{shard=\"%d\"} %d\n", shard, 100 * time
        labels = "{class=\"query\",mountpoint=\"/data\",shard=\"" shard "\"} "
        print "app_io_queue_total_operations" labels 1000 * time
        print "app_io_queue_total_bytes" labels 4096000 * time
        print "app_io_queue_total_delay_sec" labels (shard == 7 ? 21 : 1) * time
        print "app_io_queue_total_exec_sec" labels time / 4 } }'
}

# bats test_tags=tolerant
@test "shardstat --io joins many shards and shows the worst, and the textfile has the finding" {
    scrape 0 >reply && scrape 1 >reply.later
    start named_threads syscall-0 reactor-{1..19}
    target=$PID
    io() {
        start mock_endpoint 9180 later reply
        exits 0 shardstat -p "$target" --metrics 127.0.0.1:9180 --io "$@" 1 1
        kill -9 "$PID"
        wait "$PID" || true
    }
    io
    [[ ${#lines[@]} -lt 8 && $output =~ all\ 20\ query.*\ 2\.00\ +0\.25\  && $output =~ worst\ 7\ query.*\ 21\.00\ +0\.25\ .*/data ]]
    io --json --textfile io.prom
    holds '(.io | length == 20) and (.io[7] | .shard == 7 and .queue_ms == 21 and (.operations_per_second | near(1000; 100)))'
    grep -q 'shardkit_finding{.*shard="7",id="io-queue",level="warning"} 1' io.prom
    grep -q 'shardkit_io_queue_seconds{.*shard="7",class="query",mountpoint="/data"} 0.0210' io.prom
    promtool check metrics <io.prom
    exits 0 shardstat -p "$target" --metrics none --files 0.2 1
    [[ $stderr == *"cannot see asynchronous I/O"*--io* ]]
    refuses "no counters of disk I/O are known" shardstat -p 1 --io
}

# partitions 0|1: 50 MB about 100,000 partitions, of which one is hot. Its shard is over half busy in any window
# of 4 to 7.8 s, as the scrapes lengthen the window.
partitions() {
    awk -v time="$1" 'BEGIN { for (shard = 0; shard < 2; shard++) {
            printf "vectorized_reactor_cpu_busy_ms{shard=\"%d\"} %d\n", shard, (shard ? 3900 : 200) * time
            printf "vectorized_scheduler_runtime_ms{group=\"main\",shard=\"%d\"} %d\n", shard, (shard ? 3900 : 200) * time }
        split("records_produced records_fetched bytes_produced_total bytes_fetched_total", names)
        for (name = 1; name <= 4; name++) for (i = 0; i < 100000; i++)
            printf "vectorized_cluster_partition_%s{namespace=\"kafka\",partition=\"%d\",shard=\"%d\",topic=\"events-of-team-%d\"} %d\n",
                names[name], i % 100, i % 2, i / 100, 1e6 + (i == 54321 ? 900000 : 1) * time }'
}

# bats test_tags=plain,tolerant
@test "one of 100,000 partitions is named, within a small budget and four scrapes" {
    partitions 0 >reply && partitions 1 >reply.later
    (($(stat -c %s reply) > 50000000))
    start named_threads syscall-0 reactor-1
    target=$PID
    start mock_endpoint 9180 later reply
    exits 0 shardprof -p "$target" --runtime redpanda --metrics 127.0.0.1:9180 --memory 96M -d 4 --json -o run.shardprof
    holds 'finding("imbalance") | .evidence.partition == "topic events-of-team-543, partition 21" and (.advice | test("^rpk topic analyze events-of-team-543 "))'
    holds '.own_cost.peak_rss_bytes < 48 * 1048576'
    (($(grep -c GET "$LOG") <= 4))
    live=$output
    exits 0 shardprof report run.shardprof --json
    [[ $output == "$live" ]]
}
