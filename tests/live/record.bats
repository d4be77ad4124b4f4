#!/usr/bin/env bats
# Recordings, and the ways to start and stop.

load ../common
load live

# bats test_tags=basic
@test "a replay gives the live run's JSON, to an ordinary user and without the binary" {
    share_with_user sharddemo shardprof
    start "$SHARED/sharddemo" --cpuset "$CPU0,$CPU1" --load 0:block=300,1:kernel=60
    for flags in "" "--pegged --threshold 50"; do
        # shellcheck disable=SC2086 # a list of flags
        exits 0 shardprof -d 2 --json -o run.shardprof $flags
        live=$output
        [[ $(stat -c %a run.shardprof) == 600 && $(echo run.*) == run.shardprof ]]
        rm -f "$SHARED/sharddemo"
        exits 0 as_user shardprof report - --json <run.shardprof
        [[ $output == "$live" ]]
    done
    holds '.incomplete == false and finding("blocked").evidence.caller == "wait_for_lock"'
    zcat run.shardprof | jq -e -s '.[0].version == 2 and .[-1].last'
}

# bats test_tags=tolerant
@test "after kill -9, all but the last two seconds opens, marked incomplete" {
    start_demo --shards 1 --load 0:work=60
    spawn shardprof -d 60 -o cut.shardprof
    sleep 4
    kill -9 "$PID"
    exits 0 shardprof report cut.shardprof --json
    holds '.incomplete and .seconds > 2 and (.shards[0].load | near(60; 10))'
    [[ $stderr == *incomplete* ]]
}

@test "a full disk ends the run with a report, and loses neither the older file nor what was written" {
    mkdir small
    start workload
    run -2 unshare --mount bash -c "mount -t tmpfs -o size=64k none small && echo older >small/r.shardprof &&
        { shardprof -p $PID -d 60 -F 1999 -o small/r.shardprof; status=\$?; cp small/* .; exit \$status; }"
    [[ $output == *"inlined_checksum"*"No space left on device"* && $(<r.shardprof) == older ]]
    exits 0 shardprof report r.shardprof.*.part --json
    holds '.incomplete and .samples > 500'
    refuses "no process" shardprof -p 99999 -o r.shardprof
    refuses "does not say what to write" shardprof -p "$PID" -o r.txt
    [[ $(<r.shardprof) == older ]]
}

@test "a paused phase leaves no samples, and no time" {
    mkfifo step
    spawn shardprof --paused -o phases.json -- bash -c 'exec 4<>step; echo ready; for tool in md5sum sha1sum sha256sum sha512sum; do read -r -u 4; timeout 0.6 $tool /dev/zero; echo "$tool done"; done'
    eventually grep -q ready "$LOG"
    for phase in USR2:md5sum USR1:sha1sum USR2:sha256sum USR1:sha512sum; do
        kill "-${phase%:*}" "$PID"
        sleep 0.3
        echo >step
        eventually grep -q "${phase#*:} done" "$LOG"
    done
    wait "$PID"
    output=$(<phases.json)
    holds '([.shards[] | select(.samples > 100).name] | sort) == ["sha1sum", "sha512sum"] and (.seconds | near(1.9; 0.5))'
    holds 'all(.shards[]; .name | test("md5|256") | not) and .samples < 2 * 0.6 * 499 * 1.15'
}

# bats test_tags=tolerant
@test "a paused run on a live process counts only its phases" {
    start_demo --shards 1 --load 0:work=50
    spawn shardprof --paused -o phases.json
    sleep 1
    kill -USR1 "$PID"
    sleep 1.5
    kill -USR2 "$PID"
    sleep 1
    kill -TERM "$PID"
    wait "$PID"
    output=$(<phases.json)
    holds '(.seconds | near(1.5; 0.3)) and (.shards[0].load | near(50; 10)) and .samples < 1.9 * 499'
}

@test "a command's threads and children are followed, and its status is passed on" {
    exits 3 shardprof --json -- bash -c 'for i in {1..60}; do head -c 3000000 /dev/zero | sha1sum >/dev/null; done; exit 3'
    holds '.shards[0] | .name == "sha1sum" and .tid == null and .samples > 50 and .time.work > 20'
    # A sample within execve has no stack to unwind.
    holds '.quality.truncated < 25'
    exits 142 shardprof -o demo.json -- sharddemo --load 1:work=60 --seconds 2
    output=$(<demo.json)
    holds '.runtime == "demo" and .profiled == [0, 1] and (.shards[1].load | near(60; 10)) and .shards[0].load < 10'
    refuses "cannot run no-such-program" shardprof -- no-such-program
}

@test "a reactor that a script starts keeps its rules" {
    exits 0 shardprof -o demo.json -- sh -c 'sharddemo --load 1:work=100 --seconds 2; true'
    output=$(<demo.json)
    holds '.name == "sh" and .runtime == "demo" and .shards[0].load < 10 and .shards[1].load > 90'
}

# bats test_tags=tolerant
@test "a command that fails at once leaves the older recording alone" {
    echo older >run.shardprof
    exits 1 shardprof -F 11 -o run.shardprof --json -- false
    holds '.name == "false"'
    [[ $(<run.shardprof) == older ]]
}

# bats test_tags=tolerant
@test "an export outlives a closed pipe and a hang-up" {
    start_demo --shards 1 --load 0:work=50
    shardprof -d 0.5 -o piped.folded | true
    grep -q hash_rows piped.folded
    # Otherwise timeout sends SIGCONT too, which can leave the leak check of a sanitized build waiting for ever.
    exits 0 timeout --foreground --preserve-status -s HUP 1.5 shardprof -d 60 -o hung-up.folded
    grep -q hash_rows hung-up.folded
}

# bats test_tags=tolerant
@test "watch refuses bad options at once, and top says when its target exits" {
    start_demo --shards 1 --seconds 2
    exits 2 timeout 5 shardprof watch -F 999999
    [[ $stderr == *"-F from 1 to"* ]]
    run --separate-stderr shardprof top --json
    [[ $stderr == *exited* ]]
}

# bats test_tags=tolerant
@test "a cut recording stays incomplete when it is saved again" {
    start_demo --shards 1 --load 0:work=50
    exits 0 shardprof -d 3 -o whole.shardprof
    head -c -30 whole.shardprof >cut.shardprof
    exits 0 shardprof report cut.shardprof -o again.shardprof
    exits 0 shardprof report again.shardprof --json
    holds .incomplete
}

# bats test_tags=tolerant
@test "sampling on page faults gives hot functions and no ledger" {
    start_demo --shards 1 --load 0:fault=20
    exits 0 shardprof -e page-faults -c 100 -d 1 --json
    holds '.event == "page-faults" and .period == 100 and .findings == [] and (.shards[0] | .time == null and .load == null)'
    holds '.shards[0].top[0] | .function == "touch_fresh_memory" and .percent > 95'
    refuses "is not an event" shardprof -e flops
}

# bats test_tags=basic
@test "top appends plain text in a pipe" {
    start_demo --load 1:work=60
    exits 0 shardprof top --count 2
    [[ $(grep -c "hash_rows <- serve_query" <<<"$output") -ge 2 && $output != *$'\033'* && $output != *" polling  "* ]]
    exits 0 shardprof top -d 3 --json
    [[ ${#lines[@]} == 3 ]]
    output=${lines[2]}
    holds '(.seconds | near(1; 0.2)) and .shards[1].samples < 600 and (.shards[1].load | near(60; 8))'
}

# bats test_tags=tolerant
@test "watch ignores a healthy target, survives its restart, catches a burst and trims only its own files" {
    mkdir out
    echo mine >out/watch-20200101T000000.000Z-1.shardprof
    start_demo --sleep --load 0:work=30
    demo=$PID
    spawn shardprof watch -p "$demo" --for 1.5 -d 1 --cooldown 0 --count 2 --max-size 1K --dir out
    watcher=$PID log=$LOG
    sleep 3
    [[ $(echo out/*) == out/watch-2020* && $(<"$log") != *recording* ]]
    kill -9 "$demo"
    start_demo --sleep --load 1:work=100
    wait "$watcher"
    [[ $(<"$log") == *"watching sharddemo (pid $PID)"*"shard 1 has been pegged"*hash_rows* ]]
    files=(out/*)
    [[ ${#files[@]} == 2 && $(<"${files[0]}") == mine ]]
    exits 0 shardprof report "${files[1]}" --json
    holds '.shards[1].load > 90'
    # As after the clock was set back.
    mv "${files[1]}" out/watch-29990101T000000.000Z-1.shardprof
    exits 0 timeout 30 shardprof watch --for 0.5 -d 0.3 --count 1 --max-size 1K --dir out
    files=(out/*)
    [[ ${#files[@]} == 2 && ${files[1]} != *2999* ]]
}

@test "watch catches a shard that keeps blocking, and one that is stuck" {
    for case in block=500:blocked stall=60000:stuck; do
        start_demo --load "1:${case%:*}"
        exits 0 timeout 40 shardprof watch --for 2 -d 2 --count 1 --json
        holds "finding(\"${case#*:}\").shard == 1"
        stop_all
    done
}

@test "a perf.data has perf's count of samples, and perf's frames are a prefix of ours" {
    start_demo --load 0:work=50,1:kernel=50
    HOME=$PWD perf record -q -p "$PID" -F 499 --call-graph=dwarf -o perf.data -- sleep 2
    exits 0 shardprof report perf.data --json -o ours.folded
    holds ".samples == $(HOME=$PWD perf script -i perf.data -G -F tid | wc -l)"' and .runtime == "demo" and .time_basis == "samples"'
    holds '.shards[0].top[0].function == "hash_rows" and .shards[1].kernel[0].call == "read"'
    # Aliases differ in name, so compare the demo's own functions, from the leaf up.
    own='hash_rows|serve_query|read_entropy|run_task|poll_events|shard_loop|now_ns'
    HOME=$PWD perf script -i perf.data --no-inline -F comm,ip,sym |
        awk -v own="^($own)$" '/^shard-/ { keep = 1; next } !NF { if (keep) print line; line = ""; keep = 0 } $2 ~ own { line = line $2 ";" }' >theirs
    awk -v own="^($own)$" '{ count = $NF; sub(/ [0-9]+$/, ""); line = ""; for (i = split($0, frame, ";"); i > 1; i--) if (frame[i] ~ own) line = line frame[i] ";"
        while (count--) print line }' ours.folded >ours
    awk 'NR == FNR { have[$0]++; next } { total++; for (stack in have) if (have[stack] > 0 && (stack == $0 || (!have[$0] && index(stack, $0) == 1))) { have[stack]--; same++; break } }
        END { print same, total; exit !(total > 1000 && same >= 0.99 * total) }' ours theirs
}

# bats test_tags=tolerant
@test "perf's frame-pointer stacks are read, and other variants are refused by name" {
    start_demo --shards 1 --load 0:work=100
    record() { HOME=$PWD perf record -q -C "$CPU0" -F 499 "$@" -- sleep 0.5; }
    record -g -o fp.data
    exits 0 shardprof report fp.data --json -p "$PID"
    holds '.shards[0].top[0].function == "hash_rows"'
    record -o flat.data
    exits 0 shardprof report flat.data --json -p "$PID"
    holds '.shards[0].top[0].function == "hash_rows" and (finding("low-confidence").message | test("only their leaf"))'
    perf script -i fp.data --pid "$PID" >fp.txt
    exits 0 shardprof report fp.txt --json
    holds '.runtime == "demo" and .shards[0].shard == 0 and .shards[0].top[0].function == "hash_rows"'
    record -g -o - >pipe.data
    refuses "pipe mode" shardprof report pipe.data
    record -g -e cpu-clock,page-faults -o two.data
    refuses "several events" shardprof report two.data
    head -c 3000 fp.data >cut.data
    refuses "cut short" shardprof report cut.data
    for flags in "-g" "--call-graph=dwarf --buildid-mmap"; do
        # shellcheck disable=SC2086 # a list of flags
        record $flags -z -o packed.data
        exits 0 shardprof report packed.data --json
        holds ".samples == $(HOME=$PWD perf script -i packed.data -G -F tid | wc -l)"' and .shards[0].top[0].function == "hash_rows"'
    done
}

# bats test_tags=tolerant
@test "a perf.data takes its program by build ID, and never from another build" {
    # The user's own cache of perf may have the demo.
    HOME=$PWD/empty
    unset PERF_BUILDID_DIR
    for flags in "" --buildid-mmap; do
        cp "$(command -v sharddemo)" .
        start ./sharddemo --cpuset "$CPU0" --shards 1 --load 0:work=100
        HOME=$PWD perf record -q -p "$PID" -F 499 --call-graph=dwarf $flags -o perf.data -- sleep 0.5
        stop_all
        cp "$(command -v hog)" sharddemo
        exits 0 shardprof report perf.data --json
        holds '.shards[0].top[0].function != "hash_rows" and any(.remarks[]; test("not the build"))'
        exits 0 shardprof report perf.data --json --debug-file "$(command -v sharddemo)"
        holds '.shards[0].top[0].function == "hash_rows"'
        [[ -n $flags ]] && continue
        # perf's cache has a hard link to the file, which was just written over.
        cp "$(command -v sharddemo)" .debug/"$PWD"/sharddemo/*/elf
        exits 0 env HOME="$PWD" shardprof report perf.data --json
        holds '.shards[0].top[0].function == "hash_rows"'
    done
}
