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

@test "I/O and cross-shard calls are work where link-time optimization has left only the poller" {
    for name in lto-disk-linux-aio lto-disk-io_uring; do
        report "$name.shardprof"
        holds 'warnings == [] and (.shards[0] | .load as $load | .sampled_load - .loop_overhead | near($load; 5))'
    done
    report lto-cross-shard.shardprof
    holds 'finding("busy-without-work") == null and .shards[1].loop_overhead > 10'
    exits 0 shardprof report "$CASES/lto-cross-shard.shardprof"
    [[ $output == *"that split is the busy counter's"* ]]
}

@test "compaction does not hide the hot shard" {
    report compaction-hides-hot-shard.shardprof
    holds '.profiled == [1] and .shards[0].foreground_load == 2'
}

@test "a small cause does not replace its symptom" {
    report receive-steering.shardprof
    holds 'warnings == ["stalls"] and (finding("interrupts").message | test("network receive") and (test("nvme") | not))'
    report one-major-fault.shardprof
    holds '[.findings[].id] == ["stalls"]'
    report pegged-with-one-sleep.shardprof
    holds 'warnings == ["blocked", "pegged"]'
}

@test "stacks are classified by what they have" {
    report inlined-markers.folded --runtime scylla
    holds '.shards[0].time | .kernel == 45 and .polling == 5'
    report cross-shard-free.folded --runtime scylla
    holds '.shards[0].time.work | near(93.3; 0.1)'
    report return-types.folded --runtime scylla
    holds '[.shards[].time.work] == [100, 100, 100, 100]'
    report rootless.folded --runtime crimson
    holds '.findings == [] and (.shards[0].time | .work == 85 and .polling == 15)'
    report leaves-only.folded --runtime seastar
    holds '.shards[0].time.polling == 100 and (finding("low-confidence").advice | test("call graphs"))'
}

@test "a real Crimson profile is known, though many stacks have lost their root" {
    needs_corpus
    zcat "$SHARDKIT_CORPUS"/crimson/*.folded.gz >crimson.folded
    exits 0 shardprof report crimson.folded --runtime crimson --json
    holds '.shards[] | select(.shard == 1) | .time.unknown < 3'
}

# check_tree STATUS NAME
check_tree() {
    mkdir "$2"
    tar -xf "$CASES/trees/$2.tar.gz" -C "$2"
    exits "$1" shardcheck --sysroot "$2" --json
}

@test "a node is read as it was installed and tuned" {
    check_tree 0 nodetool
    exits 0 shardmap --sysroot nodetool -n scylla --all --json
    holds '[.processes[].pid] == [100]'
    check_tree 0 redpanda-tuned
    holds '[.findings[] | [.id, .severity]] == [["irq-on-shard", "note"]]'
    check_tree 0 crimson-conf
    holds '.findings == []'
    check_tree 1 perftune
    holds '[.findings[] | [.id, .shard, .evidence.source]] == [["cpuset-mismatch", 0, "/etc/scylla.d/perftune.yaml"]]'
    exits 1 shardcheck --sysroot perftune --snapshot saved.tar --json
    local expected=$output
    mkdir saved
    tar -xf saved.tar -C saved
    exits 1 shardcheck --sysroot saved --json
    [[ $output == "$expected" ]]
}

@test "frames and threads are understood as other tools write them" {
    report profiles/decorated-frames.folded
    holds '.shards[0].time | .work == 40 and .polling == 60'
    report profiles/pid-suffix.folded
    holds '.runtime == "scylla" and [.shards[] | [.shard, .time.work]] == [[0, 40], [1, 25]]'
    sed 's/-4100;/-4100\/4107;/' "$CASES/profiles/pid-suffix.folded" >two.folded
    sed 's/-4100;/-5200\/5207;/; s/ 250$/ 9999/' "$CASES/profiles/pid-suffix.folded" >>two.folded
    exits 0 shardprof report two.folded --json
    holds '[.shards[].time.work] == [40, 25] and any(.remarks[]; test("left out"))'
    report profiles/valkey-work.folded --runtime valkey
    holds '.shards[0].time.work >= 90'
}

@test "a profile that is not understood gets no figures" {
    sed 's/\[0\]/ @lib/g' "$CASES/profiles/decorated-frames.folded" | sed 's/seastar::/sstar./g; s/run_and_dispose/go/; s/clone3/a/; s/start_thread/b/' >odd.folded
    exits 0 shardprof report odd.folded --json
    holds '.shards[0].time | .unknown == 100 and .work == null'
    sed 's/$/ 17/' "$CASES/profiles/pid-suffix.folded" >difference.folded
    refuses "two numbers" shardprof report difference.folded
}

@test "the periods of ten samples are no sure difference, and as many samples are" {
    exits 0 shardprof diff "$CASES"/profiles/weights-{a,b}.folded --json
    holds '.differs == false'
    sed 's/ 60606060/ 60601/; s/ 40404040/ 40403/' "$CASES/profiles/weights-a.folded" >a.folded
    sed '1s/ 50505050/ 50501/; 2s/ 50505050/ 50503/' "$CASES/profiles/weights-b.folded" >b.folded
    exits 0 shardprof diff a.folded b.folded --json
    holds '.differs'
}

@test "perftune.yaml is read by its mode too, and never passes unread" {
    check_tree 1 perftune-mode
    holds '[.findings[] | [.id, .shard]] == [["cpuset-mismatch", 0]]'
    check_tree 0 perftune-unreadable
    holds 'any(.skipped[]; .id == "cpuset-mismatch" and (.reason | test("perftune.yaml cannot be read")))'
    local file=perftune-mode/etc/scylla.d/perftune.yaml text expected
    for text in 'Mode: sq' 'mode: SQ' 'mode = sq' 'irq_cpu_mask: one' 'irq_cpu_mask:' '\tmode: sq' 'nic: eth0' ''; do
        printf '%b\n' "$text" >"$file"
        exits 0 shardcheck --sysroot perftune-mode --snapshot saved.tar --json
        holds 'any(.skipped[]; .id == "cpuset-mismatch" and (.reason | test("perftune.yaml")))'
    done
    expected=$output
    mkdir saved && tar -xf saved.tar -C saved
    exits 0 shardcheck --sysroot saved --json
    [[ $output == "$expected" ]]
    for text in '\xef\xbb\xbfmode: "sq"\r' '# tuned\n\n---\nmode: sq_split' 'mode: mq\nmode: sq' 'irq_cpu_mask: 0x00000001'; do
        printf '%b\n' "$text" >"$file"
        exits 1 shardcheck --sysroot perftune-mode --json
        holds 'finding("cpuset-mismatch").shard == 0'
    done
    echo 'mode: mq' >"$file"
    exits 0 shardcheck --sysroot perftune-mode --json
    holds 'any(.passed[]; . == "cpuset-mismatch")'
    for text in 'cpuset="--smp 9"' 'CPUSET: 1-3' 1-3 'CPUS="--cpuset 1-3"'; do
        echo "$text" >"${file%/*}/cpuset.conf"
        exits 1 shardcheck --sysroot perftune-mode --json
        holds 'finding("cpuset-mismatch").message | test("no line that starts with CPUSET=")'
    done
}

@test "a cgroup's limit on reads is named" {
    exits 0 shardprof report "$TOP/tests/data/scylla/read-timeouts.shardprof" --json
    holds 'finding("slow-disk") | .severity == "warning" and .evidence.limit_operations_per_second == 300'
}

@test "the hottest shard is explained beside one with a higher load" {
    exits 0 shardprof report "$CASES/compaction-hides-hot-shard.shardprof" --threshold 100
    [[ $(xargs -d '\n' <<<"$output") =~ "shard 1 is the hottest".*"The load of shard 0 is "[0-9]+"%, but "[0-9]+" points of that are background work" ]]
}

@test "a stall whose trace was left out keeps the reason" {
    exits 0 shardstall --json <<<"Reactor stalled for 66 ms, backtrace omitted (uncaught exception in progress)"
    holds '.groups[0] | .max_ms == 66 and .detail == "backtrace omitted (uncaught exception in progress)"'
}
