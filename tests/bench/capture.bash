# Ten seconds of one shard at 997 Hz, beside perf on the same CPU; then perf's file, beside samply.

# Sets CPU, MEGABYTES, and LATE to the seconds from the end of sampling to the exit.
profile_for_ten_seconds() {
    /usr/bin/time -o usage -f '%U %S %M' shardprof -p "$PID" -F 997 -d 60 "$@" >out 2>errors &
    local timer=$! profiler user system kilobytes
    sleep 10
    profiler=$(pgrep -P "$timer")
    local end=$EPOCHREALTIME
    kill -TERM "$profiler"
    wait "$timer"
    LATE=$(calc "$EPOCHREALTIME - $end")
    read -r user system kilobytes <usage
    CPU=$(calc "$user + $system")
    MEGABYTES=$(calc "$kilobytes / 1024")
    grep -q ' samples' out
}

# capture NAME CPU SHARDPROF_OPTION...
capture() {
    local name=$1 cpu=$2 peer inlined
    measure perf record -q -C "$cpu" -F 997 --call-graph=dwarf -o perf.data -- sleep 10
    peer=$CPU
    profile_for_ten_seconds "${@:3}"
    local with_stalls=$CPU
    profile_for_ten_seconds --stalls off "${@:3}"
    local own=$CPU megabytes=$MEGABYTES
    stop
    measure perf report -i perf.data --no-children --stdio --no-inline
    peer=$(calc "$peer + $CPU")
    # perf can take hours over inlined frames. Cutting it short only makes our ratio look worse.
    inlined=$EPOCHREALTIME
    timeout "${PEER_SECONDS:-60}" perf report -i perf.data --no-children --stdio --inline >out 2>errors || (($? == 124))
    inlined=$(calc "$EPOCHREALTIME - $inlined")
    note "$name: CPU time / perf record + report --no-inline" "at most 0.33" "$own / $peer"
    note "$name: the same, looking for stalls too, as perf does not" "" "$with_stalls / $peer"
    note "$name: last sample to report / perf report --inline" "at most 0.02" "$LATE / $inlined"
    note "$name: last sample to report, seconds" "" "$LATE"
    note "$name: peak memory, MB" "" "$megabytes"
    if has_peer samply; then
        measure samply import --save-only -o profile.json.gz perf.data
        peer=$WALL
        measure shardprof report perf.data
        note "$name: report of a perf.data / samply import" "at most 1" "$WALL / $peer"
    fi
}

last_cpu=$(($(nproc) - 1))
# SEASTAR is the command line of a Seastar program with one busy shard, to take in place of ours. It gets its CPU from --cpuset.
if [[ -n ${SEASTAR:-} ]]; then
    start sh -c "echo ready; exec $SEASTAR -c 1 --cpuset $last_cpu"
    until shardmap -p "$PID" >out 2>errors; do sleep 0.2; done
    sleep 1
    capture Seastar "$last_cpu" -s 0
else
    start sharddemo --shards 1 --cpuset "$last_cpu" --load 0:work=60
    capture demo "$last_cpu" -s 0
    start taskset -c "$last_cpu" workload
    measure unwind_peer "$PID" 10000
    note "C++ program: stacks with libdwfl's frames, percent" "" "$(jq '100 * .equal / .samples' out)"
    note "C++ program: unwinding speed / libdwfl's" "at least 20" "$(jq '.their_ns / .our_ns' out)"
    capture "C++ program" "$last_cpu"
fi
