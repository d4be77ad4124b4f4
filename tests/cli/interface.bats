#!/usr/bin/env bats
# What programs rely on: the JSON fields.

load ../common

@test "the JSON of each command has its pinned fields" {
    cd "$BATS_TEST_TMPDIR"
    sed 's/"pegged":true/"pegged":false/' "$TOP/tests/fuzz/recording.jsonl" | gzip >all.shardprof
    exits 0 shardprof report all.shardprof --json --explain
    has_pinned_fields shardprof
    exits 0 shardprof diff "$TOP/tests/data/release-1/demo.shardprof" --json
    has_pinned_fields shardprof-diff
    exits 0 shardmap --sysroot "$TOP/tests/data/snapshot-1" --json
    has_pinned_fields shardmap
    cp -r "$TOP/tests/data/snapshot-1" tree && rm tree/topology.xml
    exits 1 shardcheck --sysroot tree --json --expect 9
    has_pinned_fields shardcheck
    exits 0 shardcheck --sysroot "$TOP/tests/data/snapshot-1" --json --show
    has_pinned_fields shardcheck-show
    exits 0 shardstall --json "$TOP/tests/data/stalls/groups-interleaved-shards.log"
    has_pinned_fields shardstall
}
