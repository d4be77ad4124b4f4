#!/usr/bin/env bats
# Targets, disks and limits that fail under us, and a target that is out to harm us.
# shellcheck disable=SC2154 # bats's `run` sets status and stderr

load ../common
load live

# The command ends by itself, with a report or one line, and leaves no file but those that it was asked for.
ends_cleanly() {
    mkdir -p out
    run --separate-stderr timeout -s KILL 20 "$@"
    [[ $status == [01] || ($status == 2 && -n $stderr) ]]
    [[ -z $(find out -name '*.part' -o -name '*.old') ]]
}

# bats test_tags=tolerant
@test "a target may exit, exec or stop at any stage of any command" {
    suffers() {
        local fault=$1
        mkdir "$fault" && cd "$fault"
        for delay in 0 0.01 0.04 0.25 0.5; do
            for command in "shardprof -d 0.5 --json -o out/run.shardprof" "shardstat 0.2 2" "shardcheck -d 0.2"; do
                start changeling
                (sleep "$delay" && kill "-$fault" "$PID") 3>&- &
                trigger=$!
                # shellcheck disable=SC2086 # a command and its options
                ends_cleanly $command -p "$PID"
                wait "$trigger"
                # Its shard spins for as long as it lives.
                [[ $command != shardprof* || $status == 2 || $fault == STOP ]] ||
                    holds 'all(.shards[] | select(.shard == 1); .time.sleeping < 20)'
                stop_all
            done
        done
    }
    side_by_side suffers KILL USR1 STOP
}

@test "an exec ends a reactor's window, and the report says so" {
    start changeling
    target=$PID
    spawn bash -c "sleep 0.7; kill -USR1 $target"
    exits 0 shardprof -p "$target" -d 3 --json
    holds '.seconds < 1 and (.remarks[-1] | test("called exec after"))'
}

# bats test_tags=tolerant
@test "with few descriptors, each command works or names the limit" {
    start_demo --sleep --overprovisioned --shards 8 --load 0:work=50
    # At 6, LeakSanitizer has no descriptor for itself.
    is_held_down() {
        local command=$1
        mkdir "${command%% *}" && cd "${command%% *}"
        for limit in 6 12 {28..34} {36..52..2} 64; do
            # shellcheck disable=SC2086 # a command and its options
            ends_cleanly env "ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=$((limit > 6))" prlimit "--nofile=$limit" $command
            echo "$limit $command: $status, $stderr"
            [[ $status != 2 || ($limit != 64 && $stderr == *"ulimit -n"*) ]]
            [[ $command != shardprof* || $status == 2 ]] ||
                holds '(.shards | length == 8) and (.shards[0].top[0].function == "hash_rows" or any(.remarks[]; test("ulimit -n")))'
        done
    }
    side_by_side is_held_down "shardprof -d 0.2 --json -o out/run.shardprof" "shardstat --counters=page-faults 0.1 1" \
        "shardmap --long" "shardcheck -d 0.1"
}

# bats test_tags=tolerant
@test "256 shards fit 1,024 descriptors and the budget, at a lower rate that is stated" {
    start sharddemo --shards 256 --overprovisioned --sleep --load 7:work=60
    spawn prlimit --nofile=1024 shardprof -d 2 -o run.json
    rings() { (($(grep -c perf_event "/proc/$PID/maps") >= 256)); }
    eventually rings
    locked=$(awk '/perf_event/ { split($1, ends, "-"); printf "+ 0x%s - 0x%s", ends[2], ends[1] }' "/proc/$PID/maps")
    wait "$PID"
    ((locked <= 64 << 20))
    output=$(<run.json)
    holds '.frequency * 256 <= 16000 and (.remarks[0] | test("rate is lowered")) and
        all(.shards[]; .samples != null) and .shards[7].top[0].function == "hash_rows"'
}

# bats test_tags=tolerant
@test "a closed pipe and a full disk end each command, and leave nothing behind" {
    start_demo --sleep
    mkdir out && mount -t tmpfs -o size=4k none out && head -c 4k /dev/zero >out/filler
    failed=
    for command in "shardprof top" "shardstat 0.1" shardmap "shardcheck -d 0.1" "shardstall /dev/null"; do
        # shellcheck disable=SC2086 # a command and its options
        timeout 10 $command | true
        [[ ${PIPESTATUS[0]} == @(0|1|141) ]] || failed+=" $command|"
        refuses "cannot write the output" timeout 10 bash -c "$command >/dev/full" || failed+=" $command>"
    done
    for command in "shardprof -d 0.2 -o out/a."{html,pprof,json,shardprof} "shardcheck --snapshot out/a.tar" "shardstat --textfile out/a.prom 0.1"; do
        # shellcheck disable=SC2086 # a command and its options
        run --separate-stderr timeout 10 $command
        [[ $status == 2 && $stderr == *"No space left"* && $(ls out) == filler ]] || failed+=" $command"
    done
    umount out
    echo "$failed"
    [[ -z $failed ]]
}

# bats test_tags=tolerant
@test "a run that is killed while it writes leaves no file" {
    mkdir out
    start_demo --sleep
    spawn shardprof -o out/run.shardprof
    eventually grep -q perf_event "/proc/$PID/maps"
    stop_all
    [[ $(ls out) == @(|run.shardprof) ]]
}

# bats test_tags=tolerant
@test "an ELF file may be cut short anywhere, also while it is being read" {
    cp "$(command -v sharddemo)" whole
    size=$(stat -c %s whole)
    for length in 3 64 700 4096 $((size / 3)) $((size / 2)) $((size - 3000)) $((size - 1)); do
        head -c "$length" whole >part
        ends_cleanly shardstall -e part 0x1500 0x1800
    done
    # Only the debug file is cut, so that the target lives on.
    objcopy --only-keep-debug "$(command -v workload)" workload.debug
    strip -o workload "$(command -v workload)"
    start taskset -c "$CPU1" ./workload
    spawn shardprof -p "$PID" -F 20 -d 2 --debug-file workload.debug
    eventually grep -q workload.debug "/proc/$PID/maps"
    truncate -s 4096 workload.debug
    wait "$PID"
    grep -q "cut short while it was being read" "$LOG"
}

# bats test_tags=tolerant
@test "paths in a target's debug sections are not followed out of its root, nor into a FIFO" {
    mkdir jail outside
    cc -O1 -g -static -gsplit-dwarf -x c -o jail/spin - <<<'int puts(const char *); int fflush(void *);
        static void spin_here(void) { for (;;) continue; } int main(void) { puts("ready"); fflush(0); spin_here(); }'
    for split in jail/*.dwo; do
        rm "$split" && mkfifo "$split"
    done
    mkfifo outside/shared.debug
    printf '%s\0twenty bytes of id..' "$PWD/outside/shared.debug" >altlink
    objcopy --add-section .gnu_debugaltlink=altlink jail/spin jail/linked
    objcopy --only-keep-debug jail/spin outside/spin.debug
    printf '%s\0\0\0\0\0\0\0\0' "$PWD/outside/spin.debug" >debuglink
    objcopy --strip-all --add-section .gnu_debuglink=debuglink jail/spin jail/stripped
    for program in spin linked stripped; do
        start chroot jail "/$program"
        exits 0 timeout 10 shardprof -p "$PID" -d 0.3 --json
        holds ".shards[0].top[0].function | test(\"$([[ $program == stripped ]] && echo ^stripped || echo 'main|spin_here')\")"
        stop_all
    done
}

# bats test_tags=tolerant
@test "a target with sixty thousand pieces of code is profiled" {
    start changeling mappings
    exits 0 timeout 20 shardprof -d 0.3 --json
    holds '.shards[1].top[0].function == "spin"'
}

# bats test_tags=tolerant
@test "no output follows a planted link, and a recording is private and holds no stack bytes" {
    start changeling
    echo precious >victim
    mkdir folder
    for name in a.{shardprof,html,tar,prom}; do ln -s victim "$name"; done
    ln -s folder theirs && chown -h 65534 theirs
    mkfifo pipe.json
    refuses "symbolic link" shardprof -o a.shardprof
    refuses "symbolic link" shardprof -o a.html
    refuses "symbolic link" shardstat --textfile a.prom
    refuses "symbolic link" shardprof watch --dir theirs
    refuses "another user's symbolic link" shardprof -o theirs/a.json
    refuses "not a file" timeout 10 shardprof -o pipe.json
    exits 2 shardcheck -d 0.1 --snapshot a.tar
    [[ $(<victim) == precious && -z $(ls folder) ]]
    (umask 0 && shardprof -d 0.5 -o run.shardprof >/dev/null 2>&1)
    [[ $(stat -c %a run.shardprof) == 600 && $(zcat run.shardprof) == *spin* ]]
    run -1 zgrep -iE 'on the stack|6f6e2074686520' run.shardprof
}

# bats test_tags=tolerant
@test "a command is not left behind by a signal or a closed pipe" {
    spawn shardprof -d 0.2 -- sleep 31
    eventually grep -q "busy thread" "$LOG"
    kill "$PID"
    wait "$PID" || [[ $? == 143 ]]
    shardstat 0.1 -- sleep 0.61 2>/dev/null | head -n 1
    run -1 pgrep -fx "sleep (31|0.61)"
}

@test "a signal that comes twice at once still gives the report" {
    start_demo --sleep
    spawn shardprof -d 30
    eventually grep -q perf_event "/proc/$PID/maps"
    sleep 0.3
    kill "$PID" && sleep 0.01 && { kill "$PID" || true; }
    wait "$PID"
    grep -q SHARD "$LOG"
}

# bats test_tags=tolerant
@test "watch leaves background work alone, and a stopped process is not imbalanced" {
    start_demo --sleep --load 1:upkeep=100
    demo=$PID
    exits 124 timeout 3 shardprof watch --for 1 --dir kept
    [[ -z $(ls kept) ]]
    kill -STOP "$demo"
    exits 0 shardprof -d 0.5 --json --metrics none
    holds 'warnings == ["stuck"]'
}
