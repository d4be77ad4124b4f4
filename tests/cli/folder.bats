#!/usr/bin/env bats
# Nothing is lost from a recorder's folder or an input, and no loss is hidden. simulate_recorder.c says what it has.
# shellcheck disable=SC2154 # bats's `run` sets stderr

load ../common

# Two shards for 3 minutes in small files, with a stall 20 s past each minute.
setup_file() {
    simulate_recorder "$BATS_FILE_TMPDIR/day" 2 3 896 1
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp -r "$BATS_FILE_TMPDIR/day" .
    FILES=(day/*)
    export TZ=UTC0
}

# flip_bit FILE OFFSET BIT
flip_bit() {
    # shellcheck disable=SC2059 # the format is the byte
    printf "\\$(printf %o $(($(od -An -tu1 -j "$2" -N 1 "$1") ^ 1 << $3)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "a file that was renamed is kept, however like ours its name is" {
    mkdir small
    for name in 2026-12-30T02:15Z 4711-TICKET-XYZ 00000001-20250101T000000Z 1-20260304T000000Z; do
        cp "${FILES[0]}" "small/$name.shardprof"
    done
    : >small/00000007-20260304T000000Z.shardprof
    md5sum small/* >sums
    simulate_recorder small 2 1 64
    md5sum --check sums
}

@test "an output never replaces an input, by any of its names" {
    cp "${FILES[0]}" in.shardprof
    cp "$TOP/tests/data/cases/rootless.folded" in.folded
    cp "$TOP/tests/data/stalls/real.log" log.html
    ln in.shardprof hard.shardprof
    ln -s in.shardprof soft.shardprof
    md5sum in.* log.html day/* >sums
    refuses "is also an input" shardprof report in.shardprof --from 1 --to 2 -o ./in.shardprof
    refuses "is also an input" shardprof report in.shardprof -o hard.shardprof
    refuses "is also an input" shardprof report soft.shardprof -o in.shardprof
    refuses "is also an input" shardprof report day -o "${FILES[1]}"
    refuses "is also an input" shardprof report in.folded -o in.folded
    refuses "is also an input" sh -c 'shardprof report - -o in.folded <in.folded'
    refuses "is also an input" shardstall log.html -o log.html
    md5sum --check sums
    exits 0 shardprof report day -o day/new.folded
}

@test "a damaged chunk is named, and its incident is not denied" {
    simulate_recorder one 2 6 0
    chunks=(one/*)
    cp "${chunks[0]}" whole
    for damage in "truncate -s 0 ${chunks[0]}" "truncate -s 3000 ${chunks[0]}" "flip_bit ${chunks[0]} 35 0"; do
        cp whole "${chunks[0]}"
        $damage
        exits 2 shardprof report one
        [[ $stderr == *"${chunks[0]} is damaged"* && $output != *"No incidents"* ]]
        refuses "damaged" shardprof report one --at 00:00:20
    done
    exits 0 shardprof report "${chunks[0]}" --json
    holds 'finding("stalls").evidence.function == "rebuild_index"'
}

@test "an answer that covers a gap says so" {
    simulate_recorder long 2 11 0
    rm long/00000002-*
    exits 0 shardprof report long --from 00:04 --to 00:10:30 --json
    holds '.seconds == 90 and any(.remarks[]; test("gap.*00:05:00 to 00:10:00"))'
    exits 0 shardprof report long --from 00:10:30 --to 00:20 --json
    holds 'any(.remarks[]; test("gap.*00:11:00 to 00:20:00"))'
    printf oops | dd of="${FILES[1]}" bs=1 seek=9000 conv=notrunc status=none
    exits 0 shardprof report day --json
    holds "any(.remarks[]; contains(\"${FILES[1]}\")) and any(.remarks[]; test(\"gap\")) and (.incidents | length == 3)"
}

@test "a range that cuts through the steps between scrapes keeps the application's counters" {
    for input in day "${FILES[0]}"; do
        exits 0 shardprof report "$input" --from 3 --to 19 --json
        holds 'all(.shards[]; .load_source == "counter" and (.load | near(60; 0.1))) and any(.remarks[]; test("3.0 s earlier"))'
    done
    exits 0 shardprof report day --from 4 --to 61 --json
    holds '.seconds == 57 and .shards[0].load_source == "counter"'
}

@test "whatever befalls the chunks, no incident vanishes in silence, and only our own files are deleted" {
    RANDOM=23
    exits 0 shardprof report day --json
    holds '.incidents | length == 3'
    ((${#FILES[@]} >= 5))
    times=$(jq -c '[.incidents[].start_unix_ms]' <<<"$output")
    for round in {1..12}; do
        rm -r day && cp -r "$BATS_FILE_TMPDIR/day" .
        damaged=() renamed=()
        # The last stays, so that there is always something to report on.
        for file in "${FILES[@]::${#FILES[@]}-1}"; do
            case $((RANDOM % 6)) in
            0) truncate -s 0 "$file" && damaged+=("$file") ;;
            1) truncate -s $((RANDOM % (round % 2 ? 4108 : 30000))) "$file" && damaged+=("$file") ;;
            2) flip_bit "$file" $((12 + RANDOM % (round % 2 ? 400 : 4096))) $((RANDOM % 8)) && damaged+=("$file") ;;
            3) renamed+=("day/$RANDOM-KEPT-Z.shardprof") && mv "$file" "${renamed[-1]}" ;;
            4) rm "$file" ;;
            esac
        done
        run --separate-stderr shardprof report day --json
        holds ". as \$report | all(${times}[]; . as \$time | any(\$report.incidents[]; .start_unix_ms == \$time) or
            all(\$report.covered[]; \$time < .start_unix_ms or \$time > .end_unix_ms))"
        for file in "${damaged[@]}"; do
            [[ $stderr == *"$file is damaged"* ]]
        done
        md5sum /dev/null "${renamed[@]}" >sums
        simulate_recorder day 1 1 64
        md5sum --check --quiet sums
    done
}
