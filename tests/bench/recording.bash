# A recording's size beside perf's, and memory over a long run (LONG_SECONDS, once).

last_cpu=$(($(nproc) - 1))
start sharddemo --shards 1 --cpuset "$last_cpu" --load 0:work=60 --seconds 86400
measure perf record -q -C "$last_cpu" -F 997 --call-graph=dwarf -o perf.data -- sleep 10
measure shardprof -F 997 -d 10 -o run.shardprof
short=$MEGABYTES
note "recording of 10 s at 997 Hz: size / perf.data's" "under 0.002" "$(stat -c %s run.shardprof) / $(stat -c %s perf.data)"
if ((round == 0)); then
    measure shardprof -F 997 -d "${LONG_SECONDS:-600}" -o run.shardprof
    note "recording for ${LONG_SECONDS:-600} s: peak memory / that for 10 s" "about 1" "$MEGABYTES / $short"
fi
stop
