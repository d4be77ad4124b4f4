#!/usr/bin/env bats
# The export for the Firefox Profiler and Perfetto.
# shellcheck disable=SC2016 # jq's variables

load ../common

setup() {
    DATA=$TOP/tests/data
    cd "$BATS_TEST_TMPDIR" || return
}

# Leaves the profile in $output, and the report in report.json: exports FILE OPTION...
exports() {
    shardprof report "$@" -o out.json.gz -o out.folded --json >report.json
    exits 0 zcat out.json.gz
}

# The columns that version 55 of the format requires, each as long as its table, with indexes that lead somewhere.
is_well_formed() {
    [[ $output == '{"meta":'* ]]
    holds 'def has_columns($names): . as $table | all($names | splits(" "); $table[.] | type == "array" and length == $table.length);
        def below($limit): all(. != null and . >= 0 and $limit > .);
        (.meta.categories | length) as $categories | (.libs | length) as $libs |
        .meta.preprocessedProfileVersion == 55 and any(.meta.categories[]; .color == "grey") and
        (.threads | length > 0 and length == (map(.tid) | unique | length)) and
        all(.threads[]; . as $thread | (.stringArray | length) as $strings |
            (.pid | type == "string") and .tid > 0 and
            (.samples | has_columns("stack time") and .time == (.time | sort) and (.stack | below($thread.stackTable.length))) and
            (.stackTable | has_columns("frame prefix") and (.frame | below($thread.frameTable.length)) and
                all(.prefix | to_entries[]; .key > .value)) and
            (.frameTable | has_columns("address inlineDepth category subcategory func nativeSymbol innerWindowID line column") and
                (.func | below($thread.funcTable.length)) and (.category | below($categories))) and
            (.funcTable | has_columns("name isJS relevantForJS resource fileName lineNumber columnNumber") and
                (.name | below($strings)) and (.resource | map(select(. != -1)) | below($thread.resourceTable.length))) and
            (.resourceTable | has_columns("lib name host type") and (.lib | below($libs)) and (.name | below($strings))) and
            (.markers | has_columns("data name startTime endTime phase category") and (.name | below($strings))) and
            (.nativeSymbols | has_columns("libIndex address name functionSize")))'
}

sum_lines() {
    awk '{ count = $NF; $NF = ""; sums[$0] += count } END { for (stack in sums) printf "%s%.0f\n", stack, sums[stack] }' | sort
}

has_the_folded_stacks() {
    diff <(sed -E 's/^[^;]*//; s/_\[[ki]\]//g' out.folded | sum_lines) <(jq -r '.threads[] | . as $thread |
        def names: if . == null then "" else ($thread.stackTable.prefix[.] | names) + ";" +
            $thread.stringArray[$thread.funcTable.name[$thread.frameTable.func[$thread.stackTable.frame[.]]]] end;
        .samples | [.stack, .weight // []] | transpose | group_by(.[0])[] | "\(.[0][0] | names) \(map(.[1] // 1) | add)"' <<<"$output" | sum_lines)
}

@test "recordings of both versions, pools and folded stacks keep every sample and stack" {
    for file in release-1/{demo,pools,command,pauses}.shardprof cases/lto-cross-shard.shardprof seastar/kernel-and-thread/stacks.folded; do
        exports "$DATA/$file"
        is_well_formed
        [[ -s out.folded ]]
        has_the_folded_stacks
        # Perfetto ignores weights.
        holds 'all(.threads[]; .samples.weight == null)'
    done
}

@test "each shard is a track, and a sample's category is its class" {
    exports "$DATA/release-1/demo.shardprof"
    holds '[.threads[].name] == ["shard 0", "shard 1"]'
    holds "[.threads[].tid] == $(jq -c '[.shards[].tid]' report.json)"
    # The demo ran with work=60 on shard 0, and kernel=30 on shard 1.
    holds '.meta.categories as $categories | def percent($class): . as $thread | .samples.stack |
            100 * (map(select($categories[$thread.frameTable.category[$thread.stackTable.frame[.]]].name == $class)) | length) / length;
        (.threads[0] | percent("work") | near(60; 3)) and (.threads[1] | percent("kernel") | near(30; 3))'
}

@test "shards, classes and a part of the time can be chosen" {
    exports "$DATA/release-1/demo.shardprof" -s 1 --class kernel --from 0.5 --to 2
    is_well_formed
    has_the_folded_stacks
    holds '.meta.profilingStartTime == 500 and .meta.profilingEndTime == 2000 and [.threads[].name] == ["shard 1"]'
    holds '.meta.categories[.threads[0].frameTable.category | unique | select(length == 1)[0]].name == "kernel"'
    holds '.threads[0].samples.time | min >= 500 and min < 600 and max > 1900 and max <= 2000'
}

@test "the graph of a shard that sleeps shows only its time on a CPU" {
    exports "$DATA/release-1/sleeps.shardprof"
    running_us=$(jq '.seconds * 1e4 * (.shards[1].time | .work + .kernel + .polling + .unknown)' report.json)
    holds ".threads[1].samples.threadCPUDelta | add | near($running_us; $running_us / 50)"
}

@test "without times the samples lie end to end, and huge counts become weights" {
    printf 'a;main;f 2\nb;main;say "\\\377" 1\n' >small.folded
    exports small.folded
    is_well_formed
    holds '[.threads[] | [.name, .samples.time]] == [["a", [0, 1]], ["b", [0]]]'
    holds '.threads[1].stringArray | any(. == "say \"\\\\xff\"")'
    printf 'a;main;f 900000000001\na;main;g 1\n' >huge.folded
    exports huge.folded
    holds '.threads[0].samples | .length < 300000 and (.weight | add) == 900000000002'
}

@test "a profile without samples still opens" {
    printf 'a;main;f 2\n' >user.folded
    exports user.folded --class kernel
    is_well_formed
    holds '[.threads[].samples.length] == [0]'
}
