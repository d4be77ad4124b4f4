#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats's `run` sets stderr

load ../common
load live

# build OUTPUT COMPILER FLAG...
build() {
    "$2" -O2 -g -Wl,--build-id "${@:3}" "$TOP/tests/live/programs/known_stack.c" -o "$1"
}

# The last program started must spend its time in this function and these callers: hot_in TEXT OPTION...
hot_in() {
    exits 0 shardprof -p "$PID" -d 0.4 --json "${@:2}"
    holds ".shards[0].top[0] | (.function + \" <- \" + .callers) | test(\"^$1\")"
}

split_debug_file() {
    build program gcc
    objcopy --only-keep-debug program program.dbg
    strip program
    ID=$(readelf -n program | awk '/Build ID/ { print $3 }')
}

@test "gcc and clang, bfd and lld, PIE and not all give the same stack, with lines" {
    line=$(grep -n 'sink = sink \* 31' "$TOP/tests/live/programs/known_stack.c" | cut -d: -f1)
    for compiler in gcc clang; do
        for linker in bfd lld; do
            for layout in "-fPIE -pie" "-fno-PIE -no-pie"; do
                # shellcheck disable=SC2086 # two flags
                build program "$compiler" "-fuse-ld=$linker" $layout
                [[ $compiler == gcc ]] || objcopy --remove-section .debug_aranges program
                start ./program
                exits 0 shardprof -p "$PID" -d 0.4 --lines -o stacks.folded
                [[ $output == *"known_stack.c:$line"* ]]
                grep -q ';main;outer;inner;inlined_step' stacks.folded
                stop_all
            done
        done
    done
}

@test "a binary that is deleted or replaced keeps its own names" {
    build program gcc
    build other gcc -Dinner=impostor -O1
    start ./program
    rm program
    hot_in "inlined_step <- inner <- outer"
    mv other program
    hot_in "inlined_step <- inner <- outer"
}

@test "a library that is loaded during the run is named" {
    build program gcc -Dinner=unused
    build late.so gcc -shared -fPIC
    start ./program ./late.so
    hot_in "inlined_step <- inner <- outer" -d 2
}

@test "a reactor in its own mount, PID and network namespaces has names, metrics and both PIDs" {
    mkdir inside
    start unshare --mount --pid --net --fork --mount-proc --kill-child sh -c \
        "ip link set lo up; mount -t tmpfs none inside; cp '$(command -v sharddemo)' inside
         exec inside/sharddemo --sleep --cpuset $CPU0,$CPU1 --load 1:work=100"
    [[ ! -e inside/sharddemo ]]
    exits 0 shardprof -d 1 --json
    holds ".ns_pid == 1 and .pid == $(pgrep -x sharddemo) and .shards[1].load_source == \"counter\""
    holds '.shards[1].top[0].function == "hash_rows"'
    exits 0 shardprof -d 0.3
    [[ ${lines[0]} == *"pid $(pgrep -x sharddemo)"*" 1 "* ]]
}

@test "under a 64 KiB frame and on a makecontext stack, the work is named and truncation is said once" {
    for where in big context; do
        start known_stack "$where"
        hot_in "inlined_step <- inner <- outer"
        holds '.quality.truncated > 90'
        exits 0 shardprof -p "$PID" -d 0.4
        [[ $(grep -c -- --stack-size <<<"$output$stderr") == 1 ]]
        stop_all
    done
}

# bats test_tags=tolerant
@test "an ordinary user with little locked memory gets smaller rings, or the limit's name" {
    needs_user_sampling
    share_with_user shardprof known_stack
    start "${AS_USER[@]}" known_stack
    run --separate-stderr as_user prlimit --memlock=65536 shardprof -p "$PID" -d 0.5 --json
    [[ $stderr == *"ulimit -l"* ]] || holds '.shards[0].samples > 50'
}

@test "stripped code is grouped by function, with the build ID, and is named afterwards" {
    split_debug_file
    start ./program
    hot_in "program\\\\+0x$(nm program.dbg | awk '$3 == "inner" { sub(/^0+/, "", $1); print $1 }') " -o run.shardprof
    holds ".shards[0].top[0].percent > 30 and .unnamed_modules[0].build_id == \"$ID\""
    stop_all
    rm program
    exits 0 shardprof report run.shardprof --debug-file program.dbg --json
    holds '.shards[0].top[0] | .function == "inlined_step" and (.callers | startswith("inner <- outer"))'
    exits 0 shardprof report run.shardprof --debug-dir . --json
    holds '.shards[0].top[0].function == "inlined_step"'
    refuses "debug folder" shardprof report run.shardprof --debug-dir absent
}

@test "debug files are found by option, build ID, debuglink and, only when asked, debuginfod" {
    split_debug_file
    mkdir -p "tree/.build-id/${ID:0:2}" "server/buildid/$ID"
    cp program.dbg "tree/.build-id/${ID:0:2}/${ID:2}.debug"
    cp program.dbg "server/buildid/$ID/debuginfo"
    export DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache
    start ./program
    hot_in "program.0x"
    hot_in "inlined_step <- inner" --debug-file program.dbg
    hot_in "inlined_step <- inner" --debug-dir tree
    hot_in "inlined_step <- inner" --debuginfod
    refuses "is stripped" shardprof -p "$PID" --debug-file program
    refuses "debug folder" shardprof -p "$PID" --debug-dir absent
    build other gcc -O1
    refuses "$(readelf -n other | awk '/Build ID/ { print $3 }')" shardprof -p "$PID" --debug-file other
    stop_all
    objcopy --add-gnu-debuglink program.dbg program
    start ./program
    hot_in "inlined_step <- inner"
    mv other program.dbg
    hot_in "program.0x"
}

@test "names are read from .gnu_debugdata and from a dwz file" {
    split_debug_file
    objcopy --strip-debug program.dbg names
    xz names
    objcopy --add-section .gnu_debugdata=names.xz program
    start ./program
    hot_in "inner <- outer"
    stop_all
    build program gcc
    cp program twin
    dwz -m "$PWD/shared.dwz" program twin
    start ./program
    hot_in "inlined_step <- inner <- outer"
}

@test "a stripped reactor's polling is learned from its idle shard, or else split by the counters" {
    strip -o sharddemo "$(command -v sharddemo)"
    start ./sharddemo --cpuset "$CPU0,$CPU1" --load 1:work=60
    hot=$(nm "$(command -v sharddemo)" | awk '$3 == "hash_rows" { sub(/^0+/, "", $1); print $1 }')
    exits 0 shardprof -d 3 --json
    holds '.shards[1] | .load as $load | .method == "learned" and (.sampled_load | near($load; 5)) and .time.polling > .time.work / 3'
    holds ".shards[1] | .top[0].function == \"sharddemo+0x$hot\" and ([.top[].percent] | add) < .load + 5"
    exits 0 shardprof -d 1 -s 1 --json
    holds '.shards[1] | .method == "counters" and (.load | near(60; 10))'
    exits 0 shardprof -d 1 -s 1
    [[ $output == *"hot functions include both"* && $output != *"polling left out"* ]]
}
