#!/usr/bin/env bats
# A recorder's folder, read by the clock. simulate_recorder.c says what happens in it.
# shellcheck disable=SC2154 # bats's `run` sets stderr

load ../common

# Two shards for 20 minutes, with stalls at 00:00:20 and 00:16:20.
setup_file() {
    simulate_recorder "$BATS_FILE_TMPDIR/day" 2 20 0
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp -r "$BATS_FILE_TMPDIR/day" .
    export TZ=UTC0
}

@test "the list has each incident's time, shard, finding and cause, in the local zone, and a next step that works" {
    TZ=IST-5:30 exits 0 shardprof report day
    [[ ${lines[0]} == "2026-03-04 05:30:00 to 05:50:00 IST: scylla (pid 100)" && ${#lines[@]} == 5 ]]
    [[ ${lines[3]} =~ ^2026-03-04\ 05:46:20\ +80\ ms\ 1\ +stalls\ .*rebuild_index ]]
    exits 0 bash -c "${lines[4]#next: }"
    [[ $output == *"in the 10 s before: shard 1 at 60% load"*"shard 1 stalled once, for 80 ms, in rebuild_index"* ]]
    exits 0 bash -c "$(grep -o 'shardprof report .*' <<<"$output") --json"
    holds '.profiled == [1] and .shards[1].stalls[0].function == "rebuild_index"'
    exits 1 shardprof report day --json --fail-on warning
    holds '[.incidents[] | [.start, .shards, .id]] ==
        [["2026-03-04T00:00:20.000+00:00", [0], "stalls"], ["2026-03-04T00:16:20.000+00:00", [1], "stalls"]]'
    output=$(jq -s '(.[0] | {incidents, covered}) + (.[1] | {start, "end": .["end"], start_unix_ms, end_unix_ms, before})' \
        - <(shardprof report day --at 00:16 --json) <<<"$output") has_pinned_fields shardprof-history
}

@test "--at finds the incident however its time is spelled, and a quiet time is quiet" {
    for time in 00:16 0:16:22 '2026-03-04 00:16' 2026-03-04T01:16+01:00 "-$((EPOCHSECONDS - 1772583380))s"; do
        exits 0 shardprof report day --at "$time" --json
        holds 'warnings == ["stalls"] and finding("stalls").shard == 1 and .start_unix_ms < 1772583380000 and (.before.load | near(60; 1))'
    done
    exits 0 shardprof report day --at 00:07 --json
    holds 'warnings == [] and .start[11:16] == "00:07" and .before == null'
}

@test "a range over several files has every sample and counter once" {
    exits 0 shardprof report day --from 00:04 --to 00:11 --json -o part.shardprof
    holds '.seconds == 420 and all(.shards[]; .samples == 420 * 49 and .load_source == "counter" and (.load | near(60; 0.1)))'
    exits 0 shardprof report part.shardprof --from 00:10 --json
    holds '.seconds == 60 and (.samples | near(2 * 60 * 49; 2))'
    exits 0 shardprof report day --from 10 --to 30 --json
    holds '.seconds == 20 and finding("stalls").shard == 0'
}

@test "each file opens alone, and others in the folder are passed over" {
    files=(day/*)
    ((${#files[@]} == 4))
    exits 0 shardprof report "${files[3]}" --at 00:16 --json
    holds 'finding("stalls").evidence.function == "rebuild_index" and .incomplete == false'
    echo mine >day/notes.shardprof
    mkfifo day/pipe.shardprof
    exits 0 timeout 20 shardprof report day
    [[ $output == *00:16:20* ]]
}

@test "a time that is not covered, or is doubtful, gets its cause" {
    rm day/00000002-*
    refuses "dropped for room; the nearest that it has is 2026-03-04 00:00:00 to 00:05:00 UTC" shardprof report day --at 00:06
    refuses "which ends earlier" shardprof report day --at 00:30
    refuses "which begins later" shardprof report day --at '2026-03-03 12:00'
    refuses "which ends earlier" shardprof report day --from -10m
    refuses "ambiguous" shardprof report day --at '03/04/2026 00:16'
    refuses "is not a time" shardprof report day --at teatime
    refuses "ends before it starts" shardprof report day --from 00:16 --to 00:12
    refuses "chooses its own range" shardprof report day --at 00:16 --to 00:17
    refuses "has no clock times" shardprof report "$TOP/tests/data/seastar/httpd-saturated/stacks.folded" --at 00:16
}

@test "a time of day without a date is on the day that was meant" {
    # In this zone the folder covers 23:50 to 00:10.
    TZ=ZZZ+0:10 exits 0 shardprof report day --from 23:58 --to 00:02 --json
    holds '.seconds == 240'
    exits 0 shardprof report day --to 00:03 --json
    holds '.seconds == 180'
    exits 0 shardprof report day --from 00:18 --to 09:00 --json
    holds '.seconds == 120'
}

@test "diff compares two times, and two quiet ones do not differ" {
    exits 0 shardprof diff day --at 00:16 --at 00:07 --json
    holds '.a.stalls > 0 and .b.stalls == 0 and (.b.label | startswith("2026-03-04 00:07:00"))'
    exits 0 shardprof diff day --at 00:03 --at 00:07
    [[ $output == *"no differences"* ]]
}

@test "a full folder drops its oldest quiet files, keeps incidents, and leaves other files alone" {
    mkdir small
    cp day/00000001-* small/kept.shardprof
    simulate_recorder small 2 10 512 8
    [[ -e small/kept.shardprof ]]
    rm small/kept.shardprof
    (($(cat small/* | wc -c) <= 512 * 1024))
    exits 0 shardprof report small --json
    holds '[.incidents[].start[11:19]] == ["00:00:20", "00:08:20"] and .covered[-1].end[11:19] == "00:10:00"'
    refuses "dropped for room" shardprof report small --at 00:03
}
