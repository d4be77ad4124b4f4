#!/usr/bin/env bats
# The flight recorder and watch, on a running program. The demo stages a stall after each second.
# shellcheck disable=SC2154 # bats's `run` sets stderr
# bats file_tags=tolerant

load ../common
load live

# Waits until the folder's report makes a jq filter true, and leaves that report in $output.
recorded() {
    has() { output=$(shardprof report "$1" --json 2>/dev/null) && holds "$2"; }
    EVERY=0.3 eventually has "$@"
}

STALLS='[.shards[1].stalls[]? | select(.function == "hash_rows" and .length_ms > 25)] | length'

@test "after kill -9, each stall is there with its function, up to the last two seconds" {
    start_demo --sleep --load 0:work=20,1:stall=30
    spawn shardprof record --dir kept -F 49 --textfile demo.prom
    eventually grep -qs 'shardkit_stalls_total{.*shard="1",cause="task"} [1-9]' demo.prom
    refuses "another recorder" shardprof record --dir kept
    killed_ms=$((${EPOCHREALTIME/[.,]/} / 1000))
    stop_all
    promtool check metrics <demo.prom
    [[ $(stat -c %a kept kept/* | uniq | xargs) == "700 600" ]]
    exits 0 shardprof report kept --json
    holds ".end_unix_ms > $killed_ms - 2000 and ($STALLS) >= 3"
    holds 'any(.incidents[]; .id == "stalls" and .shards == [1] and (.cause | test("hash_rows")))'
    exits 0 shardprof report kept --at "@$((killed_ms / 1000 - 2))" --json
    holds "($STALLS) >= 3"
}

@test "it waits for its target, follows an upgrade, and each file has its own build's names" {
    spawn shardprof record --dir kept
    recorder=$PID
    eventually grep -q "waiting for the reactor" "$LOG"
    cp "$(command -v sharddemo)" .
    start ./sharddemo --cpuset "$CPU0,$CPU1" --load 1:work=60
    recorded kept '.seconds > 1.5'
    kill -9 "$PID"
    wait "$PID" || true
    objcopy --redefine-sym hash_rows=hash_anew --strip-debug --remove-section .note.gnu.build-id sharddemo
    start ./sharddemo --cpuset "$CPU0,$CPU1" --load 1:work=60
    recorded kept ".pid == $PID and .seconds > 1.5"
    kill "$recorder"
    wait "$recorder"
    stop_all
    rm sharddemo
    files=(kept/*)
    exits 0 shardprof report "${files[0]}" --json
    holds '.shards[1].top[0].function == "hash_rows" and .incomplete == false'
    exits 0 shardprof report "${files[-1]}" --json
    holds '.shards[1].top[0].function == "hash_anew" and .incomplete == false'
}

@test "the wait for its target does not make its cost look lower" {
    spawn shardprof record --dir kept -d 4.5
    recorder=$PID
    sleep 2.5
    began=$EPOCHREALTIME
    start_demo
    wait "$recorder"
    output=$(zcat kept/* | jq -s '[.. | .own_cost?.seconds | numbers] | last')
    holds ". > 0 and . < $EPOCHREALTIME - $began"
}

@test "it outlasts a full disk, says so once, and keeps what it had" {
    mkdir disk && mount -t tmpfs -o size=1m none disk
    start_demo --load 1:work=60
    spawn shardprof record --dir disk/kept -F 997
    recorded disk/kept '.seconds > 1.5'
    run -1 dd if=/dev/zero of=disk/filler
    eventually grep -q "No space left" "$LOG"
    rm disk/filler
    eventually grep -q "recording again" "$LOG"
    (($(grep -c "No space left" "$LOG") == 1))
    files=(disk/kept/*)
    exits 0 shardprof report "${files[0]}" --json
    holds '.seconds > 1.5 and .shards[1].top[0].function == "hash_rows"'
    stop_all
    umount disk
}

# bats test_tags=plain
@test "when the clock is set back, both times are kept, in their order" {
    start_demo --sleep --load 1:work=30
    echo +0 >offset
    spawn env LD_PRELOAD="$(faketime -m -f +0 printenv LD_PRELOAD)" FAKETIME_TIMESTAMP_FILE=offset FAKETIME_NO_CACHE=1 \
        FAKETIME_DONT_FAKE_MONOTONIC=1 shardprof record --dir kept
    recorded kept '.seconds > 1.5'
    echo -1h >offset.new && mv offset.new offset
    recorded kept '.covered | length == 2'
    grep -q "the clock was set" "$LOG"
    stop_all
    exits 0 shardprof report kept --at -1h --json
    holds ".start_unix_ms / 1000 | near($EPOCHSECONDS - 3600; 20)"
    files=(kept/*)
    exits 0 shardprof report "${files[0]}" --json
    holds ".origin.started_unix_ms / 1000 | near($EPOCHSECONDS; 60)"
}

@test "with a spare CPU, the first chunk already has the usual rate" {
    start_demo --shards 1
    exits 0 shardprof record --dir kept -d 0.5
    exits 0 shardprof report kept/* --json
    holds '.frequency == 97'
}

@test "lasting trouble is an incident, and is sampled faster" {
    start_demo --sleep --load 1:work=100
    spawn shardprof record --dir kept
    eventually has_second_file kept
    stop_all
    exits 0 shardprof report kept --json
    holds 'any(.incidents[]; .id == "pegged" and .shards == [1])'
    holds_for_files kept '.[0].frequency <= 97 and .[1].frequency == 499'
}

@test "watch fires on a stall of 30 ms each second, and its recording starts before the first" {
    start_demo --sleep --load 0:work=20,1:stall=30
    exits 0 timeout 30 shardprof watch --count 1 -d 1 --dir kept --json
    holds 'any(.findings[]; .id == "stalls" and .severity == "warning")'
    exits 0 shardprof report kept/* --from 0 --json
    holds "($STALLS) >= 1"
}

@test "a heartbeat that starts late is found" {
    strip -o sharddemo "$(command -v sharddemo)"
    start ./sharddemo --cpuset "$CPU0,$CPU1" --load 1:stall=30
    demo=$PID
    kill -STOP "$demo"
    sleep 0.5
    spawn shardprof record --dir kept --metrics none -F 49
    sleep 4
    kill -CONT "$demo"
    recorded kept 'any(.shards[1].stalls[]?; .length_ms | near(30; 5))'
}

@test "bad options are refused at once" {
    refuses "needs a folder" shardprof record
    refuses "--max-size 64K or more" shardprof record --dir kept --max-size 1K
    ln -s kept link
    refuses "symbolic link" shardprof record --dir link
    refuses "no process" shardprof record --dir kept -p 99999
}

@test "time in which the recorder was stopped is a gap, and nothing is inferred across it" {
    start_demo --sleep --load 1:work=30
    demo=$PID
    spawn shardprof record --dir kept
    recorded kept '.seconds > 1.5'
    kill -STOP "$PID" "$demo"
    sleep 1.5
    kill -CONT "$demo"
    sleep 2
    kill -CONT "$PID"
    recorded kept '.covered | length == 2'
    holds '.covered[1].start_unix_ms - .covered[0].end_unix_ms > 3400 and any(.remarks[]; test("gap"))'
    holds 'all(.shards[].stalls[]?; .length_ms < 1000)'
    grep -q "that time is a gap" "$LOG"
}

@test "a folder that is moved is left as it is, and one that is replaced or deleted is taken afresh" {
    start_demo --sleep --load 1:work=30
    spawn shardprof record --dir kept
    recorded kept '.seconds > 0.5'
    mv kept old && mkdir kept
    recorded kept '.seconds > 0.5'
    refuses "another recorder" shardprof record --dir kept -d 1
    exits 0 shardprof report old/* --json
    holds '.incomplete == false'
    rm -r kept
    recorded kept '.seconds > 0.5'
}

@test "after a restart it follows the same instance, and not another of that name" {
    start_demo --sleep --port 9281
    start_demo --sleep --port 9280
    first=$PID
    spawn shardprof record --dir kept -p "$first"
    log=$LOG
    recorded kept '.seconds > 0.5'
    kill -9 "$first"
    wait "$first" || true
    eventually grep -q "may be another instance" "$log"
    start_demo --sleep --port 9280
    recorded kept ".pid == $PID"
    holds "[.covered[].pid] | unique == [$first, $PID]"
}
