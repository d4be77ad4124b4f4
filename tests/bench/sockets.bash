# A server with 50,000 connections, beside one ss with the same counters. For the limit of open files, four processes
# share the port.

holders=()
for _ in 1 2 3 4; do
    start tcp_peer serve 7070
    holders+=("$PID")
done
server=$PID
measure shardprof -p "$server" -d 5
idle=$CPU
for _ in 1 2 3 4; do
    start tcp_peer hold 7070 12500
    holders+=("$PID")
done
measure ss -Htni state established 'sport = :7070'
peer=$CPU
measure shardprof -p "$server" -d 5 --json
note "connections that a profile counts" 50000 "$(jq .connections.count out)"
note "CPU time that they add to a profile of 5 s / one ss -ti" "under 1" "($CPU - $idle) / $peer"
note "the same, in % of a CPU" "" "($CPU - $idle) / 5 * 100"
note "peak memory of that profile, in MB" "under 256" "$MEGABYTES"
for PID in "${holders[@]}"; do
    stop
done
