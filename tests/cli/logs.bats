#!/usr/bin/env bats
# shardstall on logs as people bring them: in envelopes, from several hosts and builds, in any order, and compressed.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own; bats's `run` sets stderr

load ../common
load log_forms

OLD=00112233445566778899aabbccddeeff00112233
NEW=67e4aecf56b89f6bd758a355047f932531e74392
TRACE="0x2b71c4 0x2a0f12 0x3c04f 0x8122ca 0x8137a8 0x891f4"

# Each build prints a trace of itself, from under a function whose name is the build's.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >traced.c <<'END'
#include <stdio.h>
#define STEP(name, call) __attribute__((noinline)) void name(void) { call; printf(" %p", (char *)__builtin_return_address(0) - 1); }
void pad(void) { __asm__(".skip " PAD); }
STEP(say, ) STEP(LEAF, say()) STEP(second, LEAF()) STEP(third, second()) STEP(fourth, third()) STEP(fifth, fourth())
void rest(void) { __asm__(".skip 999"); }
int main(void) { fifth(); return 0; }
END
    gcc -no-pie -DPAD='"1"' -DLEAF=old_leaf -Wl,--build-id=0x$OLD -o old traced.c
    gcc -no-pie -DPAD='"400"' -DLEAF=new_leaf -Wl,--build-id=0x$NEW -o new traced.c
}

setup() {
    CASES=$TOP/tests/data/logs
    export TZ=UTC0
    cd "$BATS_TEST_TMPDIR" && cp "$BATS_FILE_TMPDIR"/{old,new} .
}

groups_of() {
    shardstall --json "$@" | jq -c '[.reports, .stalls, .total_ms, (.groups[] | del(.hosts, .first_unix_ms, .last_unix_ms))]'
}

# The files must give the groups in "truth"; with 0 for HOSTS, whatever their hosts: has_true_groups HOSTS FILE...
has_true_groups() {
    exits 0 shardstall --json "${@:2}"
    diff <(sort truth | cut -d ' ' -f "1-$(($1 ? 4 : 3))") \
        <(jq -r '.groups[] | "\(.frames[0].address) \(.count) \(.total_ms) \(.hosts | length)"' <<<"$output" | sort | cut -d ' ' -f "1-$(($1 ? 4 : 3))")
    holds '.backtraces == [] and .unread_lines == 0 and all(.groups[]; (.frames | length) == 5 and .scheduling_groups == ["main"])'
}

# report PREFIX MS [TRACE]
report() {
    echo "${1}Reactor stalled for $2 ms on shard 1. Backtrace: ${3:-$TRACE}"
}

@test "Docker, kubectl and rsyslog give what the plain log gives, and newest first what oldest first gives" {
    exits 0 shardstall --json "$CASES/plain.log"
    holds '[.reports, .stalls, .total_ms] == [8, 3, 94 + 95 + 56] and .groups[0].frames[0].address == "0x7397a"'
    for name in docker-json kubectl-timestamps rsyslog-012; do
        diff <(groups_of "$CASES/plain.log") <(groups_of "$CASES/$name.log")
    done
    diff <(groups_of "$CASES/oldest-first.log") <(groups_of "$CASES/newest-first.log")
    exits 0 shardstall "$CASES/newest-first.log"
    [[ $output == "3 stalls, at least 222 ms"* && $stderr == *"looks newest first"* ]]
    exits 0 shardstall <(report "" 66 && report "" 33)
    [[ $output == "2 stalls"* && $stderr == *"may be newest first"* ]]
}

# bats test_tags=heavy
@test "generated logs give back their stalls in every envelope, in either order, and compressed" {
    local compressors=(cat gzip xz zstd) turn=0
    for seed in 1 2; do
        for hosts in 3 1; do
            generate "$seed" "$hosts" >generated
            for form in $([[ $hosts == 1 ]] && echo "$WITHOUT_HOSTS" || echo "$WITH_HOSTS"); do
                echo "seed $seed, $form"
                wrap "$form" <generated >forward
                has_true_groups $((hosts > 1)) <("${compressors[turn++ % 4]}" <forward)
                has_true_groups $((hosts > 1)) <(tac generated | wrap "$form" | "${compressors[turn++ % 3]}")
                [[ $form == @(*-parts|folded|verbose|export|pretty|indented) ]] || has_true_groups $((hosts > 1)) <(tac forward)
            done
        done
    done
}

@test "where times are fine, lines may come in any order, and twice" {
    generate 3 3 | wrap precise >whole
    has_true_groups 1 <(shuf --random-source=whole whole)
    has_true_groups 1 <(sed p whole)
    generate 3 3 | wrap syslog >whole
    has_true_groups 1 whole whole
}

@test "rotated files may come in any order, cut at any line; and two nodes' files are not joined" {
    for form in docker syslog cri; do
        generate 4 1 | wrap "$form" | split -l 700 - "$form.log."
        gzip "$form.log.aa"
        mapfile -t files < <(printf '%s\n' "$form".log.* | tac)
        ((${#files[@]} > 1))
        has_true_groups 0 "${files[@]}"
    done
    generate 5 1 | wrap docker | tee node1.log >node2.log
    exits 0 shardstall --json node1.log node2.log
    holds '.stalls == 2 * 36'
}

@test "times decide, and stacks only where they cannot" {
    exits 0 shardstall --json "$CASES/short-common-root.log"
    holds '[.reports, .stalls, .total_ms] == [3, 1, 440]'
    stalls() { shardstall --json <(report "2026-03-04T03:00:$1Z a scylla[1]: " 66 && report "2026-03-04T03:00:$2: " "${@:3}") | jq .stalls; }
    (($(stalls 00.066 "00.130Z a scylla[1]" 130 "0x1 0x2 0x3") == 1))
    (($(stalls 00.066 "00.520Z a scylla[1]" 520) == 1))
    (($(stalls 00.066 "00.330Z a scylla[1]" 130) == 2))
    (($(stalls 00.066 "00.130Z b scylla[1]" 130) == 2))
    (($(stalls 00.066 "00.130Z a scylla[2]" 130) == 2))
    (($(stalls 00 "01Z a scylla[1]" 130) == 1))
    (($(stalls 00 "03Z a scylla[1]" 130) == 2))
}

@test "groups list their hosts and times, and --since and --until choose by them" {
    {
        report "2024-03-04T03:10:00.000+02:00 db10 scylla[1]: " 40
        report "Mar  4 01:12:00 db2 scylla[1]: " 41
        report "2024-03-04T01:14:00Z db2 scylla[1]: " 42
    } >nodes.log
    exits 0 shardstall --json nodes.log --since 2024-03-01
    holds '.groups[0] | .hosts == ["db2", "db10"] and .first_unix_ms == 1709514600000 and .last_unix_ms == 1709514840000'
    exits 0 shardstall nodes.log --since "2024-03-04 01:11" --until 01:13
    [[ $output == "1 stall, at least 41 ms in all, from 1 report."*"on db2; 2024-03-04 01:12:00 UTC"* ]]
    exits 0 shardstall <(sed 2d nodes.log) --since 01:11
    [[ $output == "1 stall, at least 42 ms"* ]]
    exits 0 shardstall <(sed -n 2p nodes.log) --since "Mar 4 01:13"
    [[ $output == "No stalls are reported in that time." ]]
    exits 0 shardstall "$CASES/plain.log" --since -1h
    [[ $output == "3 stalls"* && $stderr == *"without a date"* ]]
    [[ $(shardstall nodes.log --from "2024-03-04 01:11" --to 01:13) == "$(shardstall nodes.log --since "2024-03-04 01:11" --until 01:13)" ]]
    refuses "not a time" shardstall nodes.log --since soon
    refuses "ends before it starts" shardstall nodes.log --since 2024-03-05 --until 2024-03-04
}

# bats test_tags=heavy
@test "a compressed file that is cut gives the stalls before the cut, and one that is damaged is refused" {
    seq -f "Reactor stalled for 33 ms on shard 1. Backtrace: 0x%.0f" 20000 >long.log
    for compressor in gzip xz zstd; do
        "$compressor" <long.log >compressed
        exits 0 shardstall --json <(head -c $(($(stat -c %s compressed) * 4 / 5)) compressed)
        holds '.cut_files == 1 and .stalls > 10000 and .stalls < 20000'
        exits 0 shardstall --json <(cat compressed compressed)
        holds '.cut_files == 0 and .stalls == 40000'
    done
    refuses "is damaged" shardstall <(xz <long.log | tr '\1-\7' 0-6 | cat <(xz <long.log | head -c 24) -)
}

@test "each kind of backtrace has its own section" {
    exits 0 shardstall --json "$CASES/other-backtraces.log"
    holds '.stalls == 0 and [.backtraces[] | [.kind, .count, .groups[0].largest, .groups[0].shards, [.groups[].frames[].address]]] ==
           [["crash", 1, null, [1], ["0x401131", "0x40113f", "0x40114d"]],
            ["oversized-allocation", 1, 2000000, [3], ["0x401131", "0x40113f", "0x40114d"]]]'
    cat >kinds.log <<'END'
ERROR 2026-03-04 03:00:00,000 [shard  8:main] seastar - Failed to allocate 6553592 bytes
Aborting on shard 8, in scheduling group raft.
Backtrace:
  0x381bfc8
  /lib64/libc.so.6+0x3c04f
  /lib64/libc.so.6+0x8ca18
  0x12e7e19
  0x12e5dd9
WARN  2026-03-04 03:00:01,000 [shard 2:stmt] seastar - Exceptional future ignored: std::runtime_error (no 17), backtrace: 0x51 0x52
   --------
   N7seastar4taskE
WARN  2026-03-04 03:00:02,000 [shard 3:stmt] seastar - Exceptional future ignored: std::runtime_error (no 18), backtrace: 0x51 0x52
WARN  2026-03-04 03:00:03,000 [shard 4:main] seastar - Too long queue accumulated for main (1029 tasks)
 5: N7seastar4taskE
 1024: N5store6repairE
 [shard 5] seastar_memory - oversized allocation: 262144 bytes. Please report: at   0x61
  0x62
ERROR 2026-03-04 03:00:04,000 [shard 6:main] table - broken row 12, at: 0x71 0x72 0x73
ERROR 2026-03-04 03:00:05,000 [shard 6:main] seastar - aio retry failed. Aborting.
Segmentation fault on shard 7.
Backtrace:
 0# FatalSignal::signaled(int, siginfo_t const&) in ceph-osd
 1# 0x00007F4B5D8E1B20 in /lib64/libpthread.so.0
 2# crimson::osd::PG::start(int) in ceph-osd
 3# main in ceph-osd
END
    exits 0 shardstall --json kinds.log
    holds '[.backtraces[] | .kind as $kind | .groups[] | [$kind, .count, .detail, .largest, .shards, [.frames[] | .function // .address]]] | sort == [
        ["crash", 1, "Aborting", null, [8], ["0x12e7e19", "0x12e5dd9"]],
        ["crash", 1, "Segmentation fault", null, [7], ["crimson::osd::PG::start", "main"]],
        ["failed-allocation", 1, null, 6553592, [8], ["0x12e7e19", "0x12e5dd9"]],
        ["ignored-future", 2, "std::runtime_error", null, [2, 3], ["0x51", "0x52"]],
        ["long-queue", 1, null, 1029, [4], ["store::repair"]],
        ["other", 1, "table - broken row N", null, [6], ["0x71", "0x72", "0x73"]],
        ["oversized-allocation", 1, null, 262144, [5], ["0x61", "0x62"]]]'
    diff <(jq .backtraces <<<"$output" | grep -v unix_ms) \
        <(jq -Rc '{log: (. + "\n"), stream: "stderr", time: "2026-03-04T03:00:00Z"}' kinds.log | shardstall --json | jq .backtraces | grep -v unix_ms)
    exits 0 shardstall kinds.log
    [[ $output == "No stalls are reported."$'\n'"The log has 2 crashes, 1 failed allocation,"*"== too long queues =="* ]]
}

@test "a group starts after the trampoline, wherever that and the handler lie" {
    exits 0 shardstall --json "$CASES/far-handler.log"
    holds '.groups[0].frames[0].address == "0x1310a21"'
    for handler in "0x284aa49 0x284cb49 0x28cf9fd341df" "0x6100a1f 0x220051f 0x60f0143 0x7db" "0x16dc71 linux-vdso.so.1+0x84f" \
        "libseastar.so+0x6100a1f libseastar.so+0x220051f /lib64/libpthread.so.0+0xf5cf" "0x70a1f 0x6f0b2 0x4532f"; do
        exits 0 shardstall --json <(report "" 50 "$handler 0x131a21 0x142b3f /lib64/libc.so.6+0x27249")
        holds '[.groups[0].frames[].address] == ["0x131a21", "0x142b3f", "0x27249"]'
    done
}

@test "a build ID is checked in the trace, on a wrapped line and in the banner; in logs and with bare addresses" {
    exits 0 shardstall --json "$CASES/wrapped-build-id.log"
    holds '(.groups[0].frames | length) == 3'
    refuses "build ID $OLD, and new has $NEW" shardstall -e new "$CASES/wrapped-build-id.log"
    refuses "build ID $OLD" shardstall -e new --decode <"$CASES/wrapped-build-id.log"
    refuses "build ID $OLD" shardstall -e new "$(./new)" "(BuildId:" "$OLD)"
    refuses "build ID $OLD" shardstall -e new <(report "" 50 "$(./new) (BuildId: $OLD)" | fold -w 70)
    { echo "Scylla version 1.0 with build-id $OLD starting ..." && report "" 50 "$(./new)"; } >banner.log
    refuses "build ID $OLD" shardstall -e new banner.log
    refuses "build ID $OLD" shardstall -e new --decode <banner.log
    exits 0 shardstall -e new "$(./old) (BuildId: $OLD)" "$(./new) (BuildId: $NEW)"
    [[ $(grep -c second <<<"$output") == 1 && $output == *new_leaf* && $stderr == *"another build ID"* ]]
}

@test "across an upgrade, each build's stalls are named by its binary or not at all" {
    exits 0 shardstall --json -e new "$CASES/across-upgrade.log"
    holds ".stalls == 2 and [.groups[] | [.build_ids[], .frames[0].module]] - [[\"$OLD\", null]] == [[\"$NEW\", \"[library]\"]]"
    for build in old new; do
        echo "Scylla version 1.0 with build-id $([[ $build == old ]] && echo $OLD || echo $NEW) starting ..."
        report "" 50 "$("./$build")"
    done | sed 's/^/Mar  4 03:00:00 db1 scylla: /; 3,4s/03:/04:/' >upgrade.log
    for order in cat tac; do
        exits 0 shardstall --json -e old -e new <("$order" upgrade.log)
        holds '[.groups[].frames[0] | [.function, .module]] | sort == [["new_leaf", "new"], ["old_leaf", "old"]]'
        exits 0 shardstall --json -e new <("$order" upgrade.log)
        holds '.stalls == 2 and ([.groups[] | [.frames[].function | values] | length] | sort) == [0, 6]'
        [[ $stderr == *"1 trace is from build ID $OLD, and left unnamed"* ]]
    done
}

@test "without a build ID, a trace is named only by a binary whose calls it fits" {
    report "" 50 "$(./old)" >bare.log
    exits 0 shardstall --json -e new bare.log
    holds 'all(.groups[0].frames[]; .function == null) and (.remarks[0] | test("do not fit"))'
    exits 0 shardstall --json -e new -e old bare.log
    holds '.groups[0].frames[0].function == "old_leaf" and .remarks == []'
}

@test "kernel names from another boot are not used, even where the two overlap" {
    exits 0 shardstall --json "$CASES/other-boot.log" --kallsyms "$CASES/other-boot.kallsyms"
    holds '[.groups[0].frames[].function] == [null, null, null]'
    [[ $stderr == *"another boot"* ]]
    printf 'ffffffff%s\n' "81000000 T clear_page" "81200000 T vfs_read" "81400000 T entry_SYSCALL_64" "81400200 T schedule" \
        "81600000 T copy_page" "81600200 T _etext" >kallsyms
    exits 0 shardstall --json --kallsyms kallsyms <(report "" 50 && echo "kernel callstack: 0xffffffff81000010 0xffffffff81400040")
    holds '[.groups[0].frames[:2][].function] == ["clear_page", "entry_SYSCALL_64"]'
    exits 0 shardstall --json --kallsyms kallsyms <(report "" 50 && echo "kernel callstack: 0xffffffff81200010 0xffffffff81600040")
    holds '[.groups[0].frames[:2][].function] == [null, null] and (.remarks[0] | test("another boot"))'
}

@test "lines that look like reports and are not understood are counted, and the first is shown" {
    exits 0 shardstall <(report "" 1.5e3 && report "" many)
    [[ $output == "No stalls were understood." && $stderr == *"2 lines are like a report"*"first is: Reactor stalled for 1.5e3 ms"* ]]
    exits 0 shardstall --json <(report "" 40 | tr -d '\n' && report "" 41)
    holds '.stalls == 2 and .unread_lines == 0'
}

@test "the page has a row for each shard of each host, and each stall at its time" {
    { report "2026-03-04T03:00:00Z a scylla: " 40 && report "2026-03-04T03:10:00Z b scylla: " 70; } >two.log
    shardstall two.log -o two.html
    exits 0 sed -n 's|^<script id="data" type="application/json">\(.*\)</script>$|\1|p' two.html
    holds '.report.shards as $rows | [.cells[] | [$rows[.[0]].name, .[3]]] | sort == [["a shard 1", 40], ["b shard 1", 70]]'
    holds '. as $page | [.cells[] | $page.clock[0][1] + .[1] * $page.length_ms / $page.slots] | sort |
           (.[0] | near(1772593200000; 1100)) and (.[1] | near(1772593800000; 1100))'
}

@test "records within replies, logfmt and other prefixes keep two hosts apart" {
    while IFS= read -r form; do
        echo "$form"
        for fields in "db1 066 66" "db1 130 130" "db2 260 260"; do
            read -r host ms length <<<"$fields"
            line=${form//HOST/$host} && line=${line//ISO/2026-03-04T03:00:00.${ms}Z} && line=${line//UNIX/1772593200$ms}
            echo "${line//TEXT/$(report "" "$length")}"
        done >form.log
        exits 0 shardstall --json form.log
        holds '[.stalls, .total_ms] == [2, 390] and (.groups[0] | (.frames | length) == 3 and (.hosts | length) == 2 and .first_unix_ms == 1772593200130)'
    done <<'END'
{"events":[{"logStreamName":"HOST","timestamp":UNIX,"message":"TEXT"}]}
{"hits":{"hits":[{"_source":{"@timestamp":"ISO","agent":{"hostname":"x"},"host":{"name":"HOST"},"error":{"message":"no"},"message":"TEXT"}}]}}
{"data":{"result":[{"stream":{"pod":"HOST"},"values":[["UNIX000000","TEXT"]]}]}}
{"resourceLogs":[{"resource":{"attributes":[{"key":"host.name","value":{"stringValue":"HOST"}}]},"scopeLogs":[{"logRecords":[{"timeUnixNano":"UNIX000000","body":{"stringValue":"TEXT"}}]}]}]}
kube.app: [UNIX, {"log":"TEXT","kubernetes":{"pod_name":"HOST","labels":{"log":"true"}}}]
ts=ISO level=warn host=HOST msg="TEXT"
ISO {job="logs", node_name="HOST"} TEXT
ISO ecs/scylla/HOST TEXT
[HOST scylla] ISO TEXT.
ISO HOST Scylla: TEXT{noformat}
END
}

@test "what stands beside a report does not take it away" {
    exits 0 shardstall --json <(printf '{\n  "cluster": "prod"\n}\n' && report "" 66 && report "" 130)
    holds '[.reports, .stalls] == [2, 1]'
    exits 0 shardstall --json <(printf '%s\n' "ERROR [shard 1:main] assert - Backtrace below:" "0x51 0x52 0x53" "   --------" \
        "Exceptional future ignored: bad (page at 0x7f00 in x), backtrace: 0x61 0x62")
    holds '[.backtraces[].groups[].frames | length] == [3, 2]'
    exits 0 shardstall --json <(printf '2026-03-04T03:00:00Z %s\n' "stderr P Reactor stalled for 66 ms on sh" "stdout F hello" "stderr F ard 1. Backtrace: $TRACE")
    holds '.groups[0] | .shards == [1] and (.frames | length) == 3'
    exits 0 shardstall <(report "" 66 && seq 9999 | gzip)
    [[ $stderr == *"binary data"* ]]
    for stall in "066 66" "130 130"; do
        printf '2026-03-04T%sZ stderr F %s\n' 01:00:00 start "03:00:00.${stall% *}" "$(report "" "${stall#* }")" 09:00:00 end >"${stall% *}.log"
    done
    exits 0 shardstall --json 066.log 130.log
    holds '.stalls == 2'
}

@test "a trace from before an upgrade is not named by the new build, nor by its debug file" {
    objcopy --only-keep-debug new new.debug
    { report "" 50 "$(./old)" && echo "Scylla version 2 with build-id $NEW starting ..." && report "" 50 "$(./new)"; } >before.log
    { report "" 50 "$(./new) (BuildId: $NEW)" && report "" 50 "$(./old)"; } >after.log
    for run in "new before.log" "new.debug before.log" "new after.log"; do
        exits 0 shardstall --json -e "${run% *}" "${run#* }"
        holds '[.groups[].frames[0].function] | sort == [null, "new_leaf"]'
        exits 0 shardstall --json --decode -e "${run% *}" <"${run#* }"
        holds '[.frames[].function | values] == ["new_leaf", "second", "third", "fourth", "fifth", "main"]'
    done
    exits 0 shardstall --json -e old before.log
    holds '[.groups[].frames[0].function] | sort == [null, "old_leaf"]'
    refuses "build ID $OLD" shardstall -e new.debug <(printf 'Scylla version 1 with build-id\n%s starting ...\n' $OLD && report "" 50 "$(./new)")
    refuses "build ID ${OLD:0:30}," shardstall -e new.debug <(report "" 50 "$(./old) ... (BuildId: ${OLD:0:30}")
}
