# Ten times the shards, the samples and the scrape. Times are CPU times, since a window's length is fixed.

# Sets CPU, and LOCKED to the megabytes of its rings.
profile_shards() {
    start sharddemo --shards "$1" --overprovisioned --sleep --load "$(seq -s , -f %g:work=5 0 26 $(($1 - 1)))"
    (sleep 3 && awk '/perf_event/ { split($1, ends, "-"); print "0x" ends[2] " - 0x" ends[1] }' "/proc/$(pgrep -x shardprof)/maps" >rings) &
    measure prlimit --nofile=1024 shardprof --json
    jq -e "[.shards[] | select(.samples != null)] | length == $1" out >/dev/null
    LOCKED=$(calc "$(($(paste -s -d + rings))) / 1048576")
    stop
}

profile_shards 26
small=$CPU
profile_shards 260
note "260 shards / 26: CPU time" "at most 12" "$CPU / $small"
note "260 shards, with 1,024 open files: percent of a CPU" "under 50" "100 * $CPU / $WALL"
note "260 shards: locked memory, MiB" "under 64" "$LOCKED"

start taskset -c "$(($(nproc) - 1))" workload
measure shardprof -p "$PID" -F 997 -d 3
small=$CPU
measure shardprof -p "$PID" -F 9970 -d 3
note "ten times the samples: CPU time" "at most 12" "$CPU / $small"
stop

# Sets CPU and MEGABYTES.
scrape_megabytes() {
    awk -v bytes="$1e6" 'BEGIN { print "app_reactor_utilization{shard=\"0\"} 42"
        for (i = 0; i * 100 < bytes; i++) printf "app_column_family_read_latency_bucket{cf=\"table%08d\",ks=\"keyspace\",le=\"640\",shard=\"%d\"} 1234567\n", i, i % 8 }' >scrape
    start mock_endpoint 9180 file scrape
    measure shardmap -p "$reactor" --long --metrics 127.0.0.1:9180
    grep -q ' 42.0$' out
    stop
}

start named_threads syscall-0
reactor=$PID
scrape_megabytes 5
small=$CPU small_megabytes=$MEGABYTES
scrape_megabytes 50
note "a scrape of 50 MB / one of 5: CPU time" "at most 12" "$CPU / $small"
note "a scrape of 50 MB / one of 5: peak memory" "about 1" "$MEGABYTES / $small_megabytes"
PID=$reactor stop
