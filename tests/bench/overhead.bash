# The time that sampling takes from a spinning thread, less what it loses anyway; and samples lost at a high rate.

last_cpu=$(($(nproc) - 1))

# Sets TAKEN to the percentage that the spinner lost in the middle three seconds of the command.
gaps_under() {
    taskset -c 0 "$@" >out 2>errors &
    local profiler=$!
    sleep 0.7
    kill -USR1 "$PID"
    sleep 3
    kill -USR1 "$PID"
    wait "$profiler"
    TAKEN=$(awk 'END { print 100 * $1 / $2 }' started)
}

start taskset -c "$last_cpu" gaps
gaps_under sleep 4
alone=$TAKEN
gaps_under perf record -q -C "$last_cpu" -e cpu-clock -F 997 --call-graph=dwarf -o perf.data -- sleep 4
peer=$(calc "$TAKEN - $alone")
gaps_under shardprof -p "$PID" --runtime demo --metrics none -F 997 -d 4
note "time taken from the sampled thread at 997 Hz / perf's" "at most 1.15" "($TAKEN - $alone) / $peer"
gaps_under shardprof -p "$PID" --runtime demo --metrics none -d 4
note "time taken from it at the defaults, percent" "under 1" "$TAKEN - $alone"
stop

start sharddemo --shards "$(nproc)" --load "$(seq -s , -f %g:work=100 0 "$last_cpu")"
measure shardprof -F 4999 --json
note "samples lost at 4,999 Hz with every CPU busy, percent" "under 0.1" "$(jq .quality.lost out)"
note "percent of a CPU for 16,000 samples a second, the most by default" "under 50" "100 * $CPU * 16000 / $(jq .samples out)"
stop
