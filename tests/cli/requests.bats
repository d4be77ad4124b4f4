#!/usr/bin/env bats
# Recordings of real ScyllaDB. tests/data/scylla/README.md says what was staged, and what the clients saw.

load ../common

# report NAME [OPTION]...
report() {
    exits 0 shardprof report "$TOP/tests/data/scylla/with-requests/$1.shardprof" "${@:2}"
}

@test "a shard that a few costly queries peg has no hot client" {
    report tombstones --json
    holds 'warnings == ["costly-queries", "slow-requests"] and (.findings[0].advice | test("tombstone"))'
}

@test "a costly query is the cause on the shard that has its data too" {
    report large-partition --json
    holds 'finding("imbalance") == null and (.findings[0] | .id == "slow-requests" and (.advice | test("page that query")))'
}

@test "a wait before the application's clock starts is told beside its latency" {
    report large-collection
    [[ ${lines[1]} =~ "wait for shard 0's loop: "([0-9]+)" ms at p99" ]]
    ((BASH_REMATCH[1] > 122 * 84 / 100 && BASH_REMATCH[1] < 122 * 119 / 100))
    report write-timeouts
    [[ ${lines[1]} == *"50% time out"*"over 200 ms to be read"* ]]
}
