#!/usr/bin/env bats
# What we take from the node: memory, the shards' CPUs, and scrapes.
# shellcheck disable=SC2154 # bats's `run` sets stderr

load ../common
load live
load huge_binary

# Makes $CGROUP with a memory controller, and $CGROUP/inner for `"${INSIDE[@]}" COMMAND`.
make_memory_cgroup() {
    local root=/sys/fs/cgroup/memory
    USAGE=memory.usage_in_bytes LIMIT=memory.limit_in_bytes
    [[ -e $root/$USAGE ]] || root=/sys/fs/cgroup USAGE=memory.current LIMIT=memory.max
    CGROUP=$(mktemp -d "$root/shardkit-test.XXXXXX") || skip "it cannot make a cgroup"
    [[ -e $CGROUP/$LIMIT ]] || skip "the memory controller is not enabled for new cgroups"
    mkdir "$CGROUP/inner"
    # shellcheck disable=SC2016 # for the inner shell
    INSIDE=(sh -c 'echo $$ >"$0/inner/cgroup.procs" && exec "$@"' "$CGROUP")
}

leave_free_mib() {
    echo $(($(<"$CGROUP/$USAGE") + $1 * 1048576)) >"$CGROUP/$LIMIT"
}

nothing_was_killed() {
    kill -0 "$@"
    cat "$CGROUP"/inner/memory.{oom_control,events} "$CGROUP/memory.events" 2>/dev/null | grep '^oom_kill ' >kills
    [[ $(sort -u kills) == "oom_kill 0" ]]
}

# Prints how long each shard has waited for its CPU, in nanoseconds, as a JSON list.
shard_waits() {
    for tid in "${TIDS[@]}"; do cut -d ' ' -f 2 "/proc/$tid/schedstat"; done | jq -sc .
}

# Prints the most timer interrupts that one of the two CPUs has taken since an earlier line of them: most_ticks_since LINE
most_ticks_since() {
    grep LOC: /proc/interrupts | cat <(echo "$1") - |
        awk -v a=$((CPU0 + 2)) -v b=$((CPU1 + 2)) '{ x = $a - x; y = $b - y } END { print (x > y ? x : y) }'
}

# bats test_tags=plain
@test "a target that shares our memory cgroup survives, however little is free" {
    make_memory_cgroup
    start "${INSIDE[@]}" hog 100
    hog=$PID
    start "${INSIDE[@]}" sharddemo --cpuset "$CPU0,$CPU1" --load 1:work=60
    for free in 4 8 24 64; do
        for flags in "" "-o run.shardprof"; do
            leave_free_mib "$free"
            # shellcheck disable=SC2086 # a list of flags
            run --separate-stderr "${INSIDE[@]}" shardprof -d 1 --json $flags
            # The first run in a cgroup is charged 1 to 2 MiB more, which may leave no room at all.
            [[ $free$flags != 4 || $stderr != *"too little even for counters"* ]] || continue
            ((status == 0))
            holds '.shards[1].load_source == "counter"'
            ((free > 4)) || [[ $stderr == *"cgroup /shardkit-test."*" MiB of memory left"*"given up"* ]]
            ((free < 24)) || holds '.shards[1].top[0].function == "hash_rows"'
        done
    done
    leave_free_mib 3
    run --separate-stderr "${INSIDE[@]}" shardmap
    [[ $output == *"shard: 1, cpu: $CPU1" || $stderr == *"too little even for counters"* ]]
    nothing_was_killed "$PID" "$hog"
}

# bats test_tags=plain
@test "a long run ends early, with its report, when others take the memory" {
    make_memory_cgroup
    start "${INSIDE[@]}" many_stacks
    target=$PID
    leave_free_mib 64
    spawn "${INSIDE[@]}" shardprof -p "$target" -F 1999 -d 60 -o run.json
    profiler=$PID log=$LOG
    sleep 2
    leave_free_mib 6
    wait "$profiler"
    output=$(<run.json)
    holds '.seconds < 30 and .shards[0].top[0].function == "leaf_work"'
    grep -q "of memory left, so the run ended after" "$log"
    nothing_was_killed "$target"
}

# bats test_tags=plain,tolerant
@test "a recorder that began short of memory takes BPF back when there is more" {
    make_memory_cgroup
    start_demo --sleep --load 1:work=100
    echo 36M >"$CGROUP/$LIMIT"
    spawn "${INSIDE[@]}" shardprof record --dir kept
    eventually grep -q "given up: BPF" "$LOG"
    echo 512M >"$CGROUP/$LIMIT"
    # The pegged shard ends the first file early.
    EVERY=0.2 eventually has_second_file kept
    stop_all
    holds_for_files kept 'map(.origin.stall_source) == ["reader", "bpf"]'
}

# bats test_tags=tolerant
@test "each command is the first to be killed, and what it launches is not" {
    start_demo --sleep
    mkfifo silent
    for command in "shardprof -d 9" "shardprof watch" "shardstat -p $PID" "shardcheck -d 9" "shardstall silent"; do
        # shellcheck disable=SC2086 # a command with its flags
        spawn $command
        eventually grep -qx 1000 "/proc/$PID/oom_score_adj"
        kill -9 "$PID"
    done
    for command in shardprof shardstat; do
        exits 0 choom -n 17 -- "$command" -- sh -c 'cat /proc/self/oom_score_adj >score; sleep 0.2'
        [[ $(<score) == 17 ]]
    done
}

# bats test_tags=plain
@test "as --memory shrinks, things are given up in their order, in one remark, and the peak stays within it" {
    start_demo --load 1:work=60
    order="BPF, lines and inlined frames, ring size and rate, function names, samples"
    exits 0 shardprof -d 0.5 --json
    [[ -z $stderr ]]
    seen=
    for mebibytes in 40 32 28 24 22 20 19 18 17 16 15 14 13; do
        run --separate-stderr /usr/bin/time -o peak -f %M shardprof -d 0.3 --json --memory "${mebibytes}M"
        ((status == 0)) || break
        (($(<peak) <= mebibytes * 1024))
        holds '.shards[1].load_source == "counter"'
        [[ -n $stderr ]] || continue
        stderr=$(unwrap <<<"$stderr")
        [[ $stderr != *$'\n'* && $stderr == *"to get them back, give a larger --memory" ]]
        given_up=${stderr#*given up: } given_up=${given_up%%;*}
        [[ $given_up == BPF || $given_up == "BPF, "* || $given_up == *samples ]]
        [[ $order == *"${given_up#BPF, }"* ]]
        seen+="$given_up;"
    done
    [[ $seen == *"ring size and rate"*"samples;" ]]
    for command in shardprof shardmap shardstat shardcheck shardstall; do
        refuses "too little even for counters; give a larger --memory" "$command" --memory 2M
        refuses "--memory" "$command" --memory plenty
    done
}

# bats test_tags=plain
@test "with a busy shard on every CPU, own_cost is what schedstat shows and our interrupts, recording or not" {
    start_demo --load 0:work=100,1:work=100
    mapfile -t TIDS < <(shardmap --json | jq '.processes[0].shards[].tid')
    for flags in "" "-o run.shardprof"; do
        ticks=$(grep LOC: /proc/interrupts) before=$(shard_waits) began=$EPOCHREALTIME
        # shellcheck disable=SC2086 # a list of flags
        exits 0 taskset -c "$CPU0,$CPU1" /usr/bin/time -o usage -f '%U + %S' shardprof --json $flags
        after=$(shard_waits) seconds="($EPOCHREALTIME - $began)"
        waited=$(jq -n "[$before, $after] | transpose | map(.[1] - .[0]) | max / 1e7 / $seconds")
        # schedstat leaves interrupts out. One with a sample takes under 20 microseconds, in a virtual machine too.
        interrupted="$(most_ticks_since "$ticks") * 20e-4 / $seconds"
        # Other tasks make the shards wait too. And the busier of two CPUs gave at least half of our time.
        holds ".own_cost | (.cpu_seconds | near($(<usage); 0.03)) and .largest_shard_percent <= $waited + $interrupted and
            .largest_shard_percent >= 0.8 * .cpu_seconds / 2 / $seconds * 100"
        holds '.frequency == 499'
    done
    exits 0 shardprof -d 0.5
    [[ ${lines[0]} == *"it cost the shards at most "[0-9]*%* ]]
}

# bats test_tags=plain
@test "on a busy shard's CPU, the recorder's main thread works in slices of 0.3 ms that are 6 ms apart" {
    start_demo --load 0:work=100,1:work=100
    spawn taskset -c "$CPU0" shardprof record --metrics none -F 97 --dir kept
    EVERY=0.2 eventually compgen -G 'kept/*.shardprof'
    HOME=$PWD perf record -q -e dummy --switch-events -t "$PID" -o switches.data sleep 4
    # Each line is the CPU time between two sleeps, and the second sleep's length, in milliseconds.
    output=$(perf script -i switches.data --show-switch-events -F time --ns | awk '
        / IN/ { if (slept) print ran, ($1 - slept) * 1000; if (slept) ran = 0; slept = 0; began = $1 }
        / OUT/ && began { ran += ($1 - began) * 1000; slept = /preempt/ ? 0 : $1 + 0 }' |
        jq -Rn '[inputs | split(" ") | map(tonumber) | select(.[1] < 100)]')
    holds 'def median: sort | .[length / 2 | floor];
        length >= 4 and (map(.[0]) | median) < 0.45 and (map(.[1]) | median) > 5'
}

# bats test_tags=plain
@test "on a large program's own CPU, a default run samples less and stays within 2%, unless Ctrl-C hurries it" {
    # Reading so many symbols, and the kernel's, is more than the share that the window leaves.
    seq -f 'f%.0f' 600000 | sed 's/.*/.type &, @function\n&: .fill 30/' >padding.s
    cc -O1 -z noexecstack -o sharddemo-large padding.s -x c - <<'END'
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>
/* The demo's description counts this as work. */
__attribute__((noinline)) void run_task(void)
{
    for (int i = 0; i < 1000; i++)
        getppid();
}
int main(void)
{
    prctl(PR_SET_NAME, "shard-0");
    fputs("ready\n", stderr);
    for (;;)
        run_task();
}
END
    start taskset -c "$CPU0" ./sharddemo-large
    patient=(-p "$PID" --runtime demo --metrics none)
    start taskset -c "$CPU1" ./sharddemo-large
    spawn taskset -c "$CPU1" shardprof -p "$PID" --runtime demo --metrics none --verbose -o hurried.json
    hurried=$PID hurried_log=$LOG
    spawn taskset -c "$CPU0" shardprof "${patient[@]}" -o patient.json
    EVERY=0.2 eventually grep -q "the rest of our work is spread out" "$hurried_log"
    kill -INT "$hurried"
    wait "$hurried"
    wait "$PID"
    output=$(jq -s . patient.json hurried.json)
    holds 'all(.frequency == 249 and .seconds >= 5 and (.incomplete | not) and any(.shards[0].top[]; .callers | test("run_task")))'
    holds '.[0].own_cost.largest_shard_percent <= 2 and .[1].own_cost.largest_shard_percent > 2'
    grep -q "the report is made slowly" "$LOG"

    # The shard is pegged, so the recorder speeds up for its second file.
    spawn taskset -c "$CPU0" shardprof record "${patient[@]}" --dir kept
    EVERY=0.2 eventually has_second_file kept
    stop_all
    holds_for_files kept 'map(.frequency) == [19, 97]'
    # A file has one figure for its cost, so a part of it says what that is a mean over.
    exits 0 shardprof report kept --from 0 --to 1
    [[ $(unwrap <<<"$output") =~ at\ most\ [0-9.]+%\ of\ their\ time\ over\ [0-9]+\ s ]]
}

# bats test_tags=plain
@test "on a large program's own CPU, stalls are looked for from 4 ms unless --stalls is given, and slices weigh more" {
    cc -O1 -o large -x c - <<'END'
#include <stdio.h>
__asm__(".text; .fill 17 << 20");
volatile unsigned long turns;
int main(void)
{
    fputs("ready\n", stderr);
    for (;;)
        turns++;
}
END
    printf '%s\n' '[runtime]' 'format = 1' 'name = large' '[shards]' 'main_thread = 0' \
        '[heartbeat]' 'global = turns' 'unit = count' >large.ini
    start taskset -c "$CPU0" ./large
    spawn taskset -c "$CPU0" shardprof -p "$PID" --runtime large.ini --stalls 2 -o asked.json -o asked.shardprof
    asked=$PID
    start taskset -c "$CPU1" ./large
    exits 0 taskset -c "$CPU1" shardprof -p "$PID" --runtime large.ini --verbose --json -o default.shardprof
    wait "$asked"
    # The shard never sleeps, so it waits for all of our CPU time.
    [[ $stderr =~ at\ most\ ([0-9]+)\ ms\ to\ our\ threads ]]
    holds ".origin.least_stall_ms == 4 and ${BASH_REMATCH[1]} > 1.1 * .own_cost.cpu_seconds * 1000"
    output=$(<asked.json)
    holds '.origin.least_stall_ms == 2 and .frequency == 249'
    exits 0 shardprof report default.shardprof
    [[ $output == *"Stalls under 4 ms were not looked for"* ]]
    exits 0 shardprof report asked.shardprof
    [[ $output != *"were not looked for"* ]]
}

@test "a recording that is killed while every CPU is busy gets its names from report" {
    cp "$(command -v sharddemo)" .
    start ./sharddemo --cpuset "$CPU0,$CPU1" --load 0:work=100,1:work=100
    spawn taskset -c "$CPU0,$CPU1" shardprof -d 60 -o cut.shardprof
    has_samples() { output=$(shardprof report cut.shardprof --json 2>/dev/null) holds '.shards[1] and all(.shards[]; .samples > 200)'; }
    eventually has_samples
    stop_all
    exits 0 shardprof report cut.shardprof --json
    holds '.incomplete and all(.shards[]; .top[0].function == "hash_rows")'
    mv sharddemo elsewhere
    exits 0 shardprof report cut.shardprof --json
    holds ".unnamed_modules[0].build_id == \"$(readelf -n elsewhere | awk '/Build ID/ { print $3 }')\""
    exits 0 shardprof report cut.shardprof --json --debug-file elsewhere
    holds 'all(.shards[]; .top[0].function == "hash_rows")'
}

# bats test_tags=plain
@test "packed DWARF that is larger than the budget gives inlined frames, or function names and a remark" {
    # At 97 Hz, one second would leave one of the 16 functions without a sample in one run of 30.
    for packing in zlib zstd; do
        make_huge_binary huge 96 "$packing"
        start taskset -c "$CPU1" ./huge
        exits 0 /usr/bin/time -o peak -f %M shardprof -p "$PID" -d 1.5 --json --memory 64M
        (($(<peak) <= 64 * 1024))
        holds '[.shards[0].top[] | select(.function | test("^inlined_[0-9]+$"))] | length == 16'
        exits 0 /usr/bin/time -o peak -f %M shardprof -p "$PID" -d 3 --json --memory 18M
        (($(<peak) <= 18 * 1024))
        holds '[.shards[0].top[].function | select(test("^(step|inlined)_[0-9]+$"))] | length >= 16 and any(startswith("step"))'
        [[ $stderr == *"given up: lines and inlined frames"* ]]
        stop_all
    done
}

# bats test_tags=plain
@test "the rarest stacks are joined, and the recording opens with every sample" {
    start many_stacks
    exits 0 /usr/bin/time -o peak -f %M shardprof -p "$PID" -F 1999 -d 4 --memory 40M --json -o run.shardprof -o run.folded
    live=$output
    (($(<peak) <= 40 * 1024))
    [[ $stderr == *"the rarest are joined"* ]]
    holds '.shards[0].top[0] | .function == "leaf_work" and .percent > 80'
    grep -qF '[joined stacks]' run.folded
    holds ".samples == $(awk '{ total += $NF } END { print total }' run.folded)"
    exits 0 shardprof report run.shardprof --json --memory 40M
    [[ $output == "$live" ]]
}

@test "a repeated -o writes every file" {
    start_demo --shards 1 --load 0:work=60
    exits 0 shardprof -d 0.5 --json -o a.shardprof -o b.shardprof -o c.folded -o d.json
    live=$output
    [[ $(<d.json) == "$live" && $(shardprof report a.shardprof --json) == "$live" ]]
    exits 0 shardprof report b.shardprof -o e.folded -o f.html
    cmp c.folded e.folded
    grep -q hash_rows f.html
}

# bats test_tags=tolerant
@test "a run makes at most four requests, also with a survey" {
    start_demo --shards 8 --sleep --load 5:work=60
    demo=$PID
    start mock_endpoint 9180 always "$(seq -f 'demo_utilization_percent{shard="%g"} 50' 0 7)"
    exits 0 shardprof -p "$demo" --pegged -d 1 --json --metrics 127.0.0.1:9180
    holds '.shards[0].utilization == 50'
    (($(grep -c ^GET "$LOG") <= 4))
}

# bats test_tags=tolerant
@test "the cost of a run has its survey's scrapes too" {
    start_demo --shards 8 --sleep --load 5:work=60
    demo=$PID
    start mock_endpoint 9180 slow "$(seq -f 'demo_utilization_percent{shard="%g"} 50' 0 7)"
    exits 0 shardprof -p "$demo" --pegged -d 0.5 --stalls off -F 19 --metrics 127.0.0.1:9180 --verbose
    [[ $(unwrap <<<"$stderr") =~ and\ ([0-9]+)\ ms\ to\ interrupts ]]
    # A slow scrape counts for 20 ms.
    ((BASH_REMATCH[1] >= 20 * $(grep -c ^GET "$LOG")))
}

# bats test_tags=tolerant
@test "watch scrapes less often when scrapes take long" {
    start_demo --sleep
    demo=$PID
    start mock_endpoint 9180 slow "$(seq -f 'demo_utilization_percent{shard="%g"} 5' 0 1)"
    requests=$LOG
    spawn shardprof watch -p "$demo" --metrics 127.0.0.1:9180
    eventually grep -q "slow to collect" "$LOG"
    count=$(grep -c ^GET "$requests")
    sleep 3
    (($(grep -c ^GET "$requests") == count))
}

# bats test_tags=plain
@test "the library does not count its caller's memory or keep libbpf's logger, and its threads take faults" {
    start_demo --load 1:work=60
    start sh -c 'exec large_caller >report.json'
    while read -r _ mask; do
        (((16#$mask >> ($(kill -l SEGV) - 1) & 1) == 0))
    done < <(grep -h SigBlk "/proc/$PID"/task/*/status)
    wait "$PID"
    output=$(<report.json)
    holds '.seconds > 2.9 and .remarks == [] and .shards[1].top[0].function == "hash_rows"'
}
