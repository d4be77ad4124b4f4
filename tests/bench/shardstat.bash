# Five intervals of 512 threads that all wake in each, beside pidstat with the same columns.

start busy_threads ticking 511
measure pidstat -t -u -w -r -p "$PID" 1 5
peer=$CPU
measure shardstat -p "$PID" 1 5
note "shardstat on 512 threads: CPU time / pidstat -t's" "under 1" "$CPU / $peer"
stop
