#!/usr/bin/env bats
# What each stored input gives, in tests/data/golden. JSON is compared field by field, and all else byte by byte.
# REFRESH=1 writes the files anew.

load ../common

setup() {
    cd "$TOP/tests/data" || return
}

same_file() {
    [[ -z ${REFRESH:-} ]] || cp "$2" "golden/$1"
    diff -u "golden/$1" "$2"
}

same_json() {
    [[ -z ${REFRESH:-} ]] || cp "$2" "golden/$1"
    # From version 1.7, jq keeps a number's spelling unless it computes with it.
    local plain='(.. | numbers) += 0'
    diff -u <(jq -S "$plain" "golden/$1") <(jq -S "$plain" "$2")
}

# golden NAME COMMAND...
golden() {
    "${@:2}" >"$BATS_TEST_TMPDIR/text" 2>&1 || echo "exit status $?" >>"$BATS_TEST_TMPDIR/text"
    same_file "$1.txt" "$BATS_TEST_TMPDIR/text"
    "${@:2}" --json >"$BATS_TEST_TMPDIR/json" 2>/dev/null || true
    same_json "$1.json" "$BATS_TEST_TMPDIR/json"
}

@test "recordings" {
    for file in release-1/*.shardprof cases/*.shardprof; do
        golden "$(basename "$file" .shardprof)" shardprof report "$file"
    done
}

@test "parts, shards and classes of recordings" {
    for name in demo sleeps pauses quota; do
        golden "$name-part" shardprof report "release-1/$name.shardprof" --from 0.5 --to 1.5
    done
    golden demo-pegged shardprof report release-1/demo.shardprof --pegged --threshold 50 --explain
    golden demo-kernel shardprof report release-1/demo.shardprof -s 1 --class kernel
    golden diff-shards shardprof diff release-1/demo.shardprof
    golden diff-files shardprof diff release-1/demo.shardprof release-1/sleeps.shardprof
}

@test "exports" {
    for name in demo pools command; do
        for format in folded pprof html; do
            shardprof report "release-1/$name.shardprof" -o "$BATS_TEST_TMPDIR/out.$format" >/dev/null
        done
        same_file "$name.folded" "$BATS_TEST_TMPDIR/out.folded"
        zcat "$BATS_TEST_TMPDIR/out.pprof" | sha256sum >"$BATS_TEST_TMPDIR/sum"
        same_file "$name.pprof.sha256" "$BATS_TEST_TMPDIR/sum"
        sed -n 's|.*<script id="data" type="application/json">\(.*\)</script>|\1|p' "$BATS_TEST_TMPDIR/out.html" |
            jq -c '.cells |= (map([.[0], .[1], .[3]]) | group_by(.[:2]) | map(.[0][:2] + [map(.[2]) | add]))' >"$BATS_TEST_TMPDIR/page"
        same_json "$name.page.json" "$BATS_TEST_TMPDIR/page"
    done
}

@test "folded stacks, with a stored description too" {
    for file in seastar/*/stacks.folded; do
        golden "$(basename "$(dirname "$file")")" shardprof report "$file"
    done
    for file in cases/*.folded; do
        golden "$(basename "$file" .folded)" shardprof report "$file" --runtime scylla
    done
    golden stored-description shardprof report seastar/kernel-and-thread/stacks.folded --runtime release-1/stored.ini
}

# syslog gives no year, so that depends on today.
stalls_in_any_year() {
    TZ=UTC0 shardstall "$@" | sed -E 's/ 2[0-9]{3}-/ YYYY-/'
    return "${PIPESTATUS[0]}"
}

@test "the snapshot and the stall logs" {
    golden shardcheck shardcheck --sysroot snapshot-1
    golden shardmap shardmap --sysroot snapshot-1
    for file in stalls/*.log; do
        golden "$(basename "$file" .log)" stalls_in_any_year "$file"
    done
}
