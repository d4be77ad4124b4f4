#!/usr/bin/env bats
# Stalls of any event loop, timed by BPF. event_loop has no description, and logs the stalls that it stages.
# shellcheck disable=SC2154 # bats's `run` sets stderr
# bats file_tags=tolerant

load ../common
load live

# In the last report, each stall that ./truth has within the window is there, and fits the filter: all_found FILTER
# The hooks are attached in the first milliseconds of the window, so a stall that begins then is not asked for.
all_found() {
    holds "$(jq -nc '[inputs] | [range(0; length; 2) as $i | .[$i:$i + 2]]' truth) as \$truth | .origin.started_monotonic_ns as \$zero |
        (.seconds * 1000 - 50) as \$last | .shards[0].stalls as \$stalls |
        [\$truth[] | [(.[0] - \$zero) / 1e6, .[1] / 1e6] | select(.[0] > 20 and .[0] < \$last)] |
        length >= 5 and all(. as [\$start, \$length] |
            any(\$stalls[]; .start_ms < \$start + 1.1 and .start_ms + .length_ms > \$start + \$length - 1.1 and ($1)))"
}

# bats test_tags=basic
@test "a loop with no description has each of its stalls, whichever call it waits in" {
    for wait in epoll poll select io_uring; do
        rm -f truth
        start event_loop "$wait" nap 3
        exits 0 shardprof -p "$PID" -d 0.8 --json
        holds '.origin.stall_source == "bpf" and (.shards[0].loop_delay.max_ms | . >= 3)'
        all_found '.blocked_ms > 2.8 and (.waiting_ms > 2 or (.cause == "blocked" and .function == "nap" and
            (.kernel_stack | test("nanosleep")) and .culprit == null))'
        stop_all
    done
}

@test "a long task has its function, and a wait in poll blocks a loop of epoll" {
    start event_loop epoll compute 8
    exits 0 shardprof -p "$PID" -d 1 --json
    all_found '.blocked_ms == 0'
    holds 'finding("stalls").evidence | .cause == "task" and .function == "compute"'
    stop_all && rm truth
    start event_loop epoll lookup 8
    exits 0 shardprof -p "$PID" -d 1 --json
    all_found '.cause == "blocked" and .detail == "poll" and .function == "look_up_name"'
}

@test "an idle loop is listed and never blocked, and a worker that parks is no loop" {
    start event_loop epoll none 0
    exits 0 shardprof -p "$PID" -d 0.5 --json
    holds '.shards[0].stalls | type == "array" and all(.blocked_ms == 0 and .cause != "task")'
    start event_loop epoll park 40
    exits 0 shardprof -p "$PID" -d 0.7 --json
    holds '.shards[0].stalls == null and warnings == []'
}

@test "a loop that turns too fast for our hooks is looked at less, and that is said" {
    start event_loop busy none 0
    exits 0 shardprof -p "$PID" -d 1.5 --json
    holds 'any(.remarks[]; test("turns so fast")) and any(.skipped[]; .id == "stalls" and (.reason | test("under half")))'
}

# describe_loop KEY...: those of its heartbeat
describe_loop() {
    printf '%s\n' '[runtime]' 'format = 1' 'name = loop' '[shards]' 'main_thread = 0' '[heartbeat]' "$@" >loop.ini
}

@test "a loop that spins is timed by a global clock or a thread-local counter, with BPF and without" {
    start event_loop spin nap 12
    for forbid in '' --no-bpf; do
        describe_loop 'global = loop_stats+8' 'unit = us'
        exits 0 shardprof -p "$PID" --runtime loop.ini -d 0.8 --json $forbid
        holds "(.origin.stall_source == \"reader\") == (\"$forbid\" != \"\") and all(.remarks[]; test(\"BPF\") | not)"
        all_found '.function == "nap" or .waiting_ms > 5'
        describe_loop 'thread_local = yes' 'symbol = turns' 'unit = count'
        exits 0 shardprof -p "$PID" --runtime loop.ini -d 0.8 --json $forbid
        holds '[.shards[0].stalls[] | select(.function == "nap" and (.length_ms | near(12; 3)))] | length >= 5'
    done
    describe_loop 'global = no_such_variable'
    exits 0 shardprof -p "$PID" --runtime loop.ini -d 0.2
    [[ $output == *"lacks the symbol"* ]]
    describe_loop 'global = loop_stats+eight'
    refuses "such as stats+24" shardprof -p "$PID" --runtime loop.ini
}

# named HOLDUP CULPRIT PID: a warning names them, and gives a remedy in place of the ticket.
named() {
    holds "any(.findings[]; .severity != \"note\" and (.advice | test(\"makers\") | not) and (.evidence |
        .holdup == \"$1\" and .culprit == \"$2\" and .culprit_pid == $3 and .kernel_stack))"
}

@test "a monitor that holds mmap_lock is named, and a recording keeps that" {
    start event_loop epoll mmap 6000
    local loop=$PID
    cp /bin/bash monitor
    spawn ./monitor -c "while :; do read -rN 99999 </proc/$loop/smaps; done"
    exits 0 shardprof -p "$loop" -d 2 --json -o run.shardprof
    named mmap_lock monitor "$PID"
    holds "any(.shards[0].stalls[]; .culprit == {name: \"monitor\", pid: $PID} and .function == \"protect_heap\")"
    local live=$output
    exits 0 shardprof report run.shardprof --json
    [[ $output == "$live" ]]
}

@test "a reader of the log that is slow is named" {
    mkfifo log
    # shellcheck disable=SC2016 # perl's variables
    spawn perl -e 'open my $log, "<", "log"; select(undef, undef, undef, 0.07) while sysread $log, my $lines, 8192'
    local reader=$PID
    start bash -c 'exec event_loop epoll log 40 >log'
    exits 0 shardprof -p "$PID" -d 2 --json
    named reader perl "$reader"
}

@test "the clearing of huge pages is named" {
    grep -qv '\[never\]' /sys/kernel/mm/transparent_hugepage/enabled || skip "it needs transparent huge pages"
    start event_loop epoll huge 200
    exits 0 shardprof -p "$PID" -d 1.2 --json
    named huge-pages "huge pages" null
}

# Mounts a new XFS on ./xfs, with two files that are allocated and not written.
make_xfs() {
    needs mkfs.xfs
    truncate -s 1G image && mkfs.xfs -q image && mkdir xfs
    mount -o loop image xfs || skip "it needs loop devices and XFS"
    MOUNTED=$PWD/xfs
    fallocate -l 256M xfs/data && fallocate -l 256M xfs/more
}

@test "a write that blocks in XFS is named, with the program that holds the file" {
    make_xfs
    start event_loop epoll write 0 xfs/data
    local loop=$PID
    # shellcheck disable=SC2016 # perl's variables
    spawn perl -e 'open my $file, "+<", "xfs/data"; my $block = "x" x (250 << 20); sysseek($file, 1 << 20, 0), syswrite($file, $block) while 1'
    exits 0 shardprof -p "$loop" -d 2.5 --json
    named xfs perl "$PID"
    holds 'any(.shards[0].stalls[]; .detail == "io_submit" and (.kernel_stack | test("xfs_")))'
}

@test "an I/O worker that a shard starves is named, and one that gets its turn is not" {
    make_xfs
    start taskset -c "$CPU1" event_loop epoll writes 0 xfs/data
    exits 0 shardprof -p "$PID" -d 0.7 --json
    holds 'finding("starved-worker") == null'
    stop_all
    # As on NVMe, each write is then completed on the CPU that sent it.
    local setting before
    setting=/sys/block/$(basename "$(findmnt -no SOURCE xfs)")/queue/rq_affinity
    before=$(<"$setting")
    echo 2 >"$setting"
    describe_loop 'global = loop_stats+8' 'unit = us'
    start taskset -c "$CPU1" chrt --fifo 1 event_loop spin writes 0 xfs/more
    # The kernel lets the worker run once a second, and only waits that ended count. So it takes the default length.
    run --separate-stderr shardprof -p "$PID" --runtime loop.ini -d 5 --json
    echo "$before" >"$setting"
    holds 'finding("starved-worker") | .severity == "warning" and (.evidence.culprit | test("^kworker/.*-(dio|xfs|loop|kblockd)"))'
}

# The ids of the BPF programs that a process holds.
programs_of() {
    cat "/proc/$1"/fdinfo/* | awk '$1 == "prog_id:" { print $2 }' | sort -u
}

@test "the recorder stays attached from file to file, has no real-time thread, and leaves nothing after kill -9" {
    needs bpftool
    start_demo --sleep --load 0:work=20,1:block=900
    spawn shardprof record --dir kept --max-size 1M
    has_file() { compgen -G 'kept/*.shardprof' >/dev/null; }
    eventually has_file
    local recorder=$PID ids
    ids=$(programs_of "$recorder")
    [[ $ids && $(ps -L -o cls= -p "$recorder" | sort -u | xargs) == TS ]]
    # It starts a new file in the folder's place.
    mv kept first
    eventually has_file
    [[ $(programs_of "$recorder") == "$ids" ]]
    has_stall() { output=$(shardprof report kept --json) && holds 'any(.shards[1].stalls[]; .function == "wait_for_lock")'; }
    EVERY=0.5 eventually has_stall
    stop_all
    is_gone() { ! bpftool prog show id "$1"; }
    for id in $ids; do eventually is_gone "$id"; done
    local later=$output
    exits 0 shardprof report first --json
    # The seconds are rounded to hundredths. To attach again would take twice as long as that.
    holds "(.origin.started_monotonic_ns / 1e9 + .seconds) | near($(jq .origin.started_monotonic_ns <<<"$later") / 1e9; 0.007)"
}

@test "BPF names the kernel's functions without /proc/kallsyms" {
    start event_loop epoll nap 3
    # shellcheck disable=SC2016 # for the inner shell
    exits 0 unshare --mount sh -c 'mount --bind /dev/null /proc/kallsyms && exec "$@"' - shardprof -p "$PID" -d 0.5 --json
    jq -r '.shards[0].stalls[].kernel_stack // empty | split(" <- ")[]' <<<"$output" | sort -u >named
    grep -q nanosleep named
    [[ -z $(awk '{ sub(/\..*/, "", $3); print $3 }' /proc/kallsyms | sort -u | comm -13 - named) ]]
}

@test "with --no-bpf nothing is loaded, and a loop that only waits says why it has no stalls" {
    start_demo --sleep
    spawn shardprof record --dir kept --no-bpf
    eventually compgen -G 'kept/*.shardprof'
    [[ -z $(programs_of "$PID") ]]
    start event_loop epoll nap 3
    describe_loop 'waits = each'
    exits 0 shardprof -p "$PID" --runtime loop.ini -d 0.2 --no-bpf
    [[ $output == *"timed by BPF, and --no-bpf is given"* ]]
}
