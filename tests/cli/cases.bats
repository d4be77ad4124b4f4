#!/usr/bin/env bats
# The inputs in tests/data/cases give the right answers that its README has.

load ../common

setup() {
    CASES=$TOP/tests/data/cases
    cd "$BATS_TEST_TMPDIR" || return
}

# report NAME [OPTION]...
report() {
    exits 0 shardprof report "$CASES/$1" "${@:2}" --json
}

@test "a shard that stopped later was running in an earlier part" {
    report stopped-later.shardprof
    holds '[.findings[] | select(.severity == "critical") | .id] == ["stuck"]'
    report stopped-later.shardprof --to 3
    holds '.findings == [] and .seconds == 3'
}

@test "a part of a starved recording is starved, and says how coarse its counters are" {
    report starved-long.shardprof --from 100 --to 105
    holds '[.findings[].id] == ["starved"] and any(.remarks[]; test("only every 600"))'
    holds 'any(.skipped[]; .id == "steal") and all(.passed[]; . != "steal")'
}

@test "each recording gives the same report when it is saved again, whole or in part" {
    for file in "$CASES"/*.shardprof "$TOP"/tests/data/release-1/*.shardprof; do
        for part in "" "--from 0.3 --to 1.2"; do
            # shellcheck disable=SC2086 # several words
            shardprof report "$file" $part --json -o again.shardprof 2>/dev/null | jq -S 'del(.skipped)' >first.json
            ! jq -e '.samples == 0' first.json >/dev/null || continue
            shardprof report again.shardprof --json 2>/dev/null | jq -S 'del(.skipped)' | diff first.json -
        done
    done
}

@test "what a later version adds to a recording is passed over" {
    report unknown-metric.shardprof
    holds '.shards[0].load == 100'
    exits 0 shardprof report "$TOP/tests/data/release-1/demo.shardprof" --json -o now.shardprof
    local expected=$output
    # shellcheck disable=SC2016 # jq's variables
    zcat now.shardprof | jq -c 'if .last then .news = [1] | .trace.news = {} | .events.news = {rows: 1} |
        .events.sample.news = 7 | .series += [{name: "news", kind: "histogram", subject: "disk", id: 0},
        {name: "later", kind: "gauge", subject: "shard", id: 0}] else . end' | gzip >later.shardprof
    exits 0 shardprof report later.shardprof --json
    [[ $output == "$expected" ]]
}

@test "a part that cuts through a long sleep still has a long sleep" {
    exits 0 shardprof report "$TOP/tests/data/release-1/sleeps.shardprof" --from 0.5 --to 1.2 --json
    holds '.shards[0].blocks[0].longest_ms > 100'
}

@test "a field of version 2 in a sleep of version 1 is damage" {
    zcat "$TOP/tests/data/release-1/sleeps.shardprof" | sed 's/"call":/"step_us":"x",&/' | gzip >wrong.shardprof
    refuses "damaged" shardprof report wrong.shardprof
}
