#!/usr/bin/env bats
# Past each limit of docs/formats.md comes one line, soon and in little memory.
# bats file_tags=heavy,plain

load ../common

HEADER='{"format":"shardprof","version":1}'

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# The cap on time is on CPU time, so that a busy machine does not matter: capped SHELL_COMMAND
capped() {
    timeout 120 bash -c "ulimit -v 1000000 -t 20; $1"
}

@test "folded stacks: a line, the file, the threads, the samples and the different stacks" {
    refuses "longer than the limit" capped 'tr "\0" a </dev/zero 2>/dev/null | shardprof report -'
    truncate -s 5G large
    refuses "larger than the limit of 4 GiB" capped 'shardprof report large'
    refuses "16384 threads" capped 'seq -f "t%.0f;f 1" 20000 2>/dev/null | shardprof report -'
    refuses "2^48 samples" capped 'yes "t;f 281474976710655" 2>/dev/null | shardprof report -'
    refuses "limit of 256 MiB" capped 'seq -f "t;f%.0f 1" 100000000 2>/dev/null | shardprof report -'
    refuses "longer than the limit" capped 'tr "\0" a </dev/zero 2>/dev/null | head -c 200M 2>/dev/null | zstd 2>/dev/null | shardprof report -'
    refuses "too much memory to unpack" capped 'yes "# nothing" 2>/dev/null | head -c 200M 2>/dev/null | zstd --long=27 2>/dev/null | shardprof report - --memory 64M'
}

@test "a stack of a million frames counts as truncated" {
    (echo -n t && yes ";f" | head -n 1000000 | tr -d '\n' && echo " 1") >deep
    exits 0 capped 'shardprof report deep -o out.folded'
    [[ $(tr -cd ';' <out.folded | wc -c) == 1024 ]]
}

@test "recordings: a line, its values, its nesting and the tables" {
    pack() { (echo "$HEADER" && cat) | gzip -1 >bomb.shardprof; }
    head -c 100M /dev/zero | pack
    refuses "longer than the limit" capped 'shardprof report bomb.shardprof'
    (echo -n '{"strings":[' && yes '{},' | head -n 10000000 | tr -d '\n' && echo '{}]}') | pack
    refuses "limit of 4000000 values" capped 'shardprof report bomb.shardprof'
    (head -c 1M /dev/zero | tr '\0' '[' && echo) | pack
    refuses "damaged in line 2" capped 'shardprof report bomb.shardprof'
    yes "{\"window\":{},\"remarks\":[$(yes '"",' | head -n 1000 | tr -d '\n')\"\"]}" | head -n 2000 | pack
    refuses "limit of 256 MiB" capped 'shardprof report bomb.shardprof'
}

@test "stall logs: an endless line is passed over, and different stacks have a limit" {
    exits 0 capped '(head -c 1200M /dev/zero | tr "\0" a; echo; echo "Reactor stalled for 30 ms on shard 1.") | shardstall --json'
    holds '.stalls == 1'
    refuses "limit of 256 MiB" capped 'seq -f "Reactor stalled for 30 ms on shard 1. Backtrace: m%.0f+0x1" 100000000 2>/dev/null | shardstall'
    exits 0 capped 'yes "Reactor stalled for 30 ms on shard 1. Backtrace: 0x10 0x20" 2>/dev/null | head -n 1500000 | zstd | shardstall --json --memory 64M'
    holds '.stalls == 1500000'
    refuses "too much memory to unpack" capped 'yes "nothing" 2>/dev/null | head -c 200M 2>/dev/null | zstd --long=27 2>/dev/null | shardstall --memory 64M'
    refuses "longer than the limit" capped "tr '\0' 1 </dev/zero 2>/dev/null | shardstall --decode -e '$(command -v sharddemo)'"
    refuses "limit of 128 MiB" capped 'shardstall /dev/null --kallsyms <(yes "ffffffff81000000 T a_name_of_a_function" 2>/dev/null)'
}

@test "descriptions, credentials, topologies, lists and saved trees" {
    refuses "limit of 1 MiB" capped 'shardmap --runtime <(yes "# more" 2>/dev/null)'
    refuses "longer than the limit" capped 'shardmap --runtime /dev/zero'
    refuses "limit of 64 KiB" capped 'shardstat --prometheus 127.0.0.1:1 --credentials <(yes "#" 2>/dev/null)'
    cp -r "$TOP/tests/data/snapshot-1" tree
    truncate -s 1G large.xml
    refuses "limit of 16 MiB" capped 'shardmap --sysroot tree --topology large.xml'
    refuses "too high" capped 'shardmap --sysroot tree -s 0-99999999999'
    rm tree/proc/interrupts tree/proc/stat tree/topology.xml
    mkfifo tree/proc/interrupts tree/topology.xml
    truncate -s 20G tree/proc/stat
    refuses "topology.xml cannot be read" capped 'shardcheck --sysroot tree'
    rm tree/topology.xml
    exits 0 capped 'shardcheck --sysroot tree --fail-on never'
}
