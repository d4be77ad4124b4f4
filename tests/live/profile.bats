#!/usr/bin/env bats
# shardprof on the demo, against the demo's own busy counter over the same window.

load ../common
load live

# bats test_tags=basic
@test "--pegged finds the pegged shard among two that spin" {
    start_demo --load 0:idle,1:work=100
    exits 1 shardprof --pegged -d 2 --json --fail-on warning
    ledger_is_sound
    holds ".pid == $PID"' and .runtime == "demo" and .profiled == [1] and .shards[0].time == null and .shards[0].load < 2'
    holds '.shards[1] | .top[0].function == "hash_rows" and .top[0].callers == "serve_query <- run_task" and .groups[0].name == "queries"'
    holds 'warnings == ["imbalance", "pegged"] and finding("pegged").shard == 1 and .quality.truncated < 1'
}

# bats test_tags=tolerant
@test "partial loads agree with the counter, polling or sleeping, pinned or not" {
    for flags in "" --sleep --overprovisioned "--sleep --overprovisioned"; do
        # shellcheck disable=SC2086 # a list of flags
        start_demo --load 0:work=30,1:kernel=70 $flags
        exits 0 shardprof -d 3 --json
        ledger_is_sound
        holds '.shards[0].time.work > 4 * .shards[0].time.kernel and .shards[1].time.kernel > 10 * .shards[1].time.work'
        holds 'finding("kernel-heavy") | .shard == 1 and (.message | contains("read_entropy"))'
        holds 'finding("pegged") == null'
        stop_all
    done
}

# bats test_tags=basic
@test "an idle shard that spins is polling, and --pegged says that it is not pegged" {
    start_demo --shards 1
    exits 0 shardprof --json -d 2 --polling
    ledger_is_sound
    holds '.shards[0] | .load < 1 and .time.polling > 20 * (.time.work + .time.kernel) and .top[0].class == "polling"'
    exits 0 shardprof --pegged -d 1
    [[ $output == *"shard 0 is the hottest, at 0%, and is not pegged"* && -z $stderr ]]
}

# bats test_tags=tolerant
@test "--threshold moves the line, and background work is a note" {
    start_demo --shards 1 --load 0:work=70
    exits 0 shardprof -d 1 --json --threshold 50
    holds 'finding("pegged").severity == "warning"'
    exits 0 shardprof -d 1 --json
    holds 'finding("pegged") == null'
    stop_all
    start_demo --shards 1 --load 0:upkeep=70
    for threshold in 50 90; do
        exits 0 shardprof -d 1 --json --threshold "$threshold"
        holds 'finding("pegged") | .severity == "note" and .evidence.group == "upkeep"'
    done
}

# bats test_tags=tolerant
@test "a survey finds the hottest of many shards, with metrics and without" {
    start_demo --shards 12 --sleep --load 2:work=10,9:work=60
    for metrics in 127.0.0.1:9280 none; do
        exits 0 shardprof --pegged -d 1 --json --metrics "$metrics"
        holds '.profiled == [9] and all(.shards[]; .load != null) and finding("imbalance").shard == 9'
    done
    holds '.shards[9].load_source == "samples" and .shards[9].utilization == null'
}

@test "a task that never ends is stuck, and the hung endpoint costs no time" {
    start_demo --load 0:work=100,1:stall=60000
    exits 1 shardprof -d 4 --json --fail-on critical
    holds '[.findings[] | select(.id == "stuck") | .shard] == [1] and (finding("stuck").message | contains("hash_rows <- serve_query"))'
    holds '.seconds < 4.5 and .shards[1].load_source == "samples" and all(.findings[]; .id != "pegged" or .shard == 0)'
    [[ ${#stderr_lines[@]} == 1 && $stderr == *"said nothing"* ]]
}

# bats test_tags=basic
@test "a rival on a shard's CPU is named, and -C lists it" {
    start_demo --shards 1 --load 0:work=100
    demo=$PID
    spawn taskset -c "$CPU0" sha1sum /dev/zero
    exits 0 shardprof -p "$demo" -C "$CPU0" -d 2 --json
    ledger_is_sound
    holds 'warnings - ["steal"] == ["starved"]'
    holds "finding(\"starved\").evidence | .intruder == \"sha1sum\" and .intruder_pid == $PID and (.intruder_share | near(50; 15))"
    holds ".others[0] | .pid == $PID and .cpu == $CPU0"
}

# bats test_tags=tolerant
@test "samples follow a shard that is moved during the run" {
    start_demo --shards 1 --load 0:work=100
    tid=$(shardmap --json | jq '.processes[0].shards[0].tid')
    spawn sh -c "sleep 0.7; taskset -cp $CPU1 $tid"
    exits 0 shardprof -d 3 --json
    holds '.shards[0] | .samples > 0.7 * 3 * 499 * .time.work / 100'
    [[ $stderr == *"affinity of shard 0 changed"* ]]
}

# bats test_tags=tolerant
@test "confined to another CPU, it still maps and samples" {
    start sharddemo --cpuset "$CPU1" --shards 1 --load 0:work=50
    exits 0 taskset -c "$CPU0" shardmap --json
    holds ".processes[0].shards[0] | .cpus == \"$CPU1\" and .core != null"
    exits 0 taskset -c "$CPU0" shardprof -d 2 --json
    ledger_is_sound
}

# bats test_tags=tolerant
@test "a stack beyond the copy is unknown, not work, and --stack-size mends that" {
    start_demo --shards 1 --sleep --load 0:deep=80
    exits 0 shardprof -d 1 --json
    holds '.quality.truncated > 90 and .shards[0].time.unknown > 10 * .shards[0].time.work and (finding("low-confidence").advice | contains("--stack-size"))'
    exits 0 shardprof -d 2 --json --stack-size 60000
    ledger_is_sound
}

@test "any process gets a row for each busy thread, with inlined frames" {
    start workload
    exits 0 shardprof -p "$PID" -d 1 --json
    holds '.runtime == null and .method == "none" and (.shards | length) == 1 and .shards[0].shard == null and .quality.unnamed < 15'
    holds '.shards[0].top[0] | .function == "store::inlined_checksum" and (.callers | startswith("store::verify_rows <- "))'
}

# bats test_tags=tolerant
@test "Ctrl-C and a target that exits both report what there is" {
    start_demo --shards 1 --load 0:work=50
    exits 0 timeout --preserve-status -s INT 2 shardprof -d 60 --json
    holds '.seconds < 3 and .shards[0].samples > 100 and .shards[0].load_source == "counter"'
    stop_all
    start_demo --shards 1 --load 0:work=50 --seconds 2
    exits 0 shardprof -d 60 --json
    holds '.seconds < 3 and (.shards[0].load | near(50; 10))'
    [[ ${#stderr_lines[@]} == 1 && $stderr == *"exited after"* ]]
}

@test "progress and colour appear on a terminal only" {
    start_demo --shards 1 --load 0:work=100
    run -0 script -qec "env TERM=xterm NO_COLOR= shardprof -d 0.5" /dev/null
    [[ $output == *"sampling: "* && $output == *$'\033[1;33mwarning'* ]]
    run -0 script -qec "env TERM=xterm NO_COLOR=1 shardprof -d 0.5" /dev/null
    [[ $output != *$'\033[1;33m'* ]]
    run -0 shardprof -d 0.5
    [[ $output != *"sampling: "* && $output != *$'\033'* ]]
}

# bats test_tags=tolerant
@test "an ordinary user profiles their own process, and is told what was not seen" {
    needs_user_sampling
    share_with_user sharddemo shardprof
    start "${AS_USER[@]}" sharddemo --sleep --load 0:work=50,1:kernel=50
    exits 0 as_user shardprof -d 2 --json
    holds '.shards[0].top[0].function == "hash_rows" and .shards[0].time.work > 35 and .shards[1].time.kernel == null'
    holds '.shards[1].time.unknown > 35 and (finding("low-confidence") | .shard == 1 and .evidence.unseen_system > 35)'
    exits 0 as_user shardprof -d 0.5
    [[ $output == *"was not seen"* ]]
}

@test "when sampling is denied, the counters are still reported" {
    share_with_user shardprof
    start_demo --load 1:work=100
    exits 0 as_user shardprof -d 1 --json --metrics 127.0.0.1:9280
    holds '.shards[1] | .load > 95 and .samples == null and .time.work == null and .time.waiting != null'
    [[ ${#stderr_lines[@]} == 1 && $stderr == *"denied; run as root"* ]]
    refuses "denied; run as root" as_user shardprof -d 0.3
}

# bats test_tags=tolerant
@test "several matches, and shards or CPUs that are not there, are refused" {
    start_demo --sleep
    refuses "no shard 2; choose from 0-1" shardprof -s 2
    refuses "CPU 9999 is not online" shardprof -C 9999
    refuses "-F from 1 to" shardprof -F 999999
    first=$PID
    start_demo --sleep --port 9281
    refuses "sharddemo (pid $PID), sharddemo (pid $first); choose one" shardprof
}

# bats test_tags=basic
@test "the public interface is enough for a map and a profile" {
    start_demo --load 1:work=100
    exits 0 pegged sharddemo
    [[ ${lines[1]} == "shard: 1, cpu: $CPU1" && ${lines[2]} == "hottest: shard 1, load "*", in nothing seen" && $output == *", in hash_rows"* ]]
}

# bats test_tags=tolerant
@test "the example lists the hottest shard's stalls" {
    start_demo --sleep --load 1:stall=30
    exits 0 pegged sharddemo
    grep -E '^stall: (29|3[0-9])\.[0-9] ms, task, in hash_rows$' <<<"$output"
}

@test "a program built against the released header runs on this library" {
    start_demo --load 1:work=100
    exits 0 old_client
    holds '.profiled == [1] and .shards[1].top[0].function == "hash_rows" and (.seconds | near(1; 0.2))'
}

# bats test_tags=basic
@test "make demo's script runs both commands and cleans up" {
    exits 0 "$TOP/integrations/demo/run" "$SHARDKIT_BUILD/bin"
    [[ $output == *"shard: 1, cpu: "* && $output == *"hash_rows <- serve_query"* ]]
    eventually sh -c '! shardmap 2>/dev/null'
}
