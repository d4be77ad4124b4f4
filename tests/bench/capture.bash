# Ten seconds of one shard at 997 Hz, beside perf on the same CPU.

# capture NAME CPU SHARDPROF_OPTION...
capture() {
    local name=$1 cpu=$2 peer
    measure perf record -q -C "$cpu" -F 997 --call-graph=dwarf -o perf.data -- sleep 10
    peer=$CPU
    measure perf report -i perf.data --no-children --stdio --no-inline
    peer=$(calc "$peer + $CPU")
    measure shardprof -p "$PID" -F 997 -d 10 "${@:3}"
    note "$name: CPU time / perf record + report --no-inline" "at most 0.5" "$CPU / $peer"
    note "$name: seconds from start to exit, less the window" "under 1" "$WALL - 10"
    note "$name: peak memory, MB" "under 150" "$MEGABYTES"
}

last_cpu=$(($(nproc) - 1))
start sharddemo --shards 1 --cpuset "$last_cpu" --load 0:work=60
capture demo "$last_cpu" -s 0
stop
start taskset -c "$last_cpu" workload
capture "C++ program" "$last_cpu"
measure unwind_peer "$PID" 10000
note "C++ program: unwinding speed / libdwfl's" "" "$(jq '.their_ns / .our_ns' out)"
stop
