#!/usr/bin/env bats
# On large inputs, each command and output keeps within --memory, or refuses in one line.
# shellcheck disable=SC2154 # bats's `run` sets stderr
# bats file_tags=heavy,plain

load ../common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# within MIB COMMAND... It leaves the exit status in $ended.
within() {
    ended=0
    /usr/bin/time -q -o peak -f %M "${@:2}" --memory "$1M" >out 2>errors || ended=$?
    echo "${*:2}: status $ended, $(<peak) KiB, $(head -c 200 errors)"
    (($(<peak) <= $1 * 1024))
    ((ended <= 1)) || [[ $ended == 2 && $(wc -l <errors) == 1 && $(<errors) == *memory* ]]
}

# stall_log DIFFERENT_STACKS
stall_log() {
    awk -v count="$1" 'BEGIN { srand(8); for (i = 0; i < count; i++) {
        printf "Reactor stalled for 30 ms on shard %d. Backtrace:", i % 64
        for (frame = 0; frame < 20; frame++) printf " 0x%x", 4096 + int(rand() * 5000) * 16
        print "" } }'
}

@test "the JSON of 15,000 different stalls is whole" {
    stall_log 15000 >stalls.log
    within 64 shardstall --json stalls.log
    [[ $ended == 0 && $(jq '[.groups[].count] | add' out) == 15000 ]]
}

@test "logs" {
    for count in 40000 150000; do
        stall_log "$count" >stalls.log
        for flags in "" --json "-o out.html" "-o out.folded" "-o out.pprof"; do
            # shellcheck disable=SC2086 # a list of flags
            within 64 shardstall stalls.log $flags
        done
    done
}

@test "folded stacks, and the same as pprof" {
    awk 'BEGIN { srand(9); for (i = 0; i < 20000; i++) {
        printf "reactor-%d;seastar::reactor::do_run;seastar::reactor::run_tasks", 1 + i % 200
        for (frame = 0; frame < 12; frame++) printf ";shop::step_%d<row>::run", int(rand() * 15000)
        print " 3" } }' >large.folded
    for flags in "" --json --callers --callees --explain "-o out."{html,folded,pprof,json.gz}; do
        # shellcheck disable=SC2086 # a list of flags
        within 40 shardprof report large.folded $flags
    done
    within 40 shardprof diff large.folded large.folded --json
    shardprof report large.folded -o large.pprof >/dev/null
    for mebibytes in 16 40; do
        within "$mebibytes" shardprof report large.pprof
    done
}

@test "recordings" {
    simulate_recorder large 64 2 0
    for flags in --json "-o out."{html,folded,pprof,json.gz,shardprof}; do
        # shellcheck disable=SC2086 # a list of flags
        within 40 shardprof report large --from 0 $flags
    done
    (echo '{"format":"shardprof","version":2}' && head -c 63M /dev/zero | tr '\0' a && echo) | gzip -1 >line.shardprof
    within 16 shardprof report line.shardprof
    ((ended == 2))
}

@test "other tools' profiles, and scrapes" {
    awk 'BEGIN { srand(10); for (i = 0; i < 60000; i++) {
        printf "reactor-%d 41 %d.0: 1 cpu-clock:\n", 1 + i % 8, 100 + i
        for (frame = 0; frame < 12; frame++) printf "\t%x shop::step_%d::run+0x1c (/usr/bin/app)\n", 4096 + frame, int(rand() * 1e6)
        print "" } }' >perf.txt
    awk 'BEGIN { print "<svg xmlns=\"http://www.w3.org/2000/svg\">"
        box = "<g><title>%s (%d samples, 1%%)</title><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"15\"/></g>\n"
        printf box, "all", 400000, 0, 32, 400000
        for (i = 0; i < 400000; i++) printf box, "shop::a_step_with_a_long_name_" i, 1, i, 16, 1
        print "</svg>" }' >flame.svg
    awk 'BEGIN { printf "[{\"shard_id\": 0, \"dropped_samples\": 0, \"samples\": ["
        for (i = 0; i < 400000; i++) printf "%s{\"user_backtrace\": \"0x%x 0x601000\", \"occurrences\": 1}\n", i ? "," : "", 4096 + i
        print "]}]" }' >cpu_profile.json
    awk 'BEGIN { for (i = 0; i < 500000; i++)
        printf "scylla_scheduler_runtime_ms{group=\"a_group_with_a_long_name_%d\",shard=\"%d\"} 5\n", i, i % 64 }' >scrape.prom
    for input in perf.txt flame.svg cpu_profile.json "scrape.prom scrape.prom -d 5"; do
        # shellcheck disable=SC2086 # files and flags
        within 40 shardprof report $input
    done
}
