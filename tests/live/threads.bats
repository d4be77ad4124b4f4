#!/usr/bin/env bats
# Each way in which our threads share data. `make test-threads` runs these under ThreadSanitizer.

load ../common
load live

@test "rings are read while stacks are named, recorded and shown" {
    start_demo --shards 1 --sleep --load 0:block=200
    exits 0 shardprof -d 1.5 --json -o run.shardprof
    holds '.shards[0].blocks[0].caller == "wait_for_lock"'
    exits 0 shardprof top --count 2 --json
    [[ ${#lines[@]} == 2 ]]
}

@test "modules are added while their addresses are named" {
    exits 0 taskset -c "$CPU0,$CPU1" shardprof --json -o run.shardprof -- \
        bash -c 'for tool in md5sum sha1sum sha256sum; do timeout 0.4 $tool /dev/zero; done; true'
    holds '.samples > 100'
}

@test "on borrowed CPUs, DWARF is read by a thread at idle priority" {
    start_demo --sleep --load 0:work=30,1:kernel=30
    exits 0 shardprof -d 1 --json
    holds '.shards[0].top[0].function == "hash_rows"'
}

@test "the kernel's names are read beside a perf.data" {
    start_demo --shards 1 --load 0:kernel=60
    HOME=$PWD perf record -q -p "$PID" -F 499 --call-graph=dwarf -o perf.data -- sleep 0.5
    exits 0 shardprof report perf.data --json
    holds '.shards[0].kernel[0].call == "read"'
}

@test "the library measures on a thread of its own" {
    start_demo --load 1:work=100
    exits 0 pegged sharddemo
    [[ $output == *"hottest: shard 1"* ]]
}
