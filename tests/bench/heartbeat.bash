# What a default run takes from a shard, heartbeat included; and what the heartbeat costs at 256 shards.

# Sets TAKEN to the most that a shard waited for its CPU during a default run, in percent.
taken_from_shards() {
    local tids before began
    tids=$(shardmap -p "$PID" --json | jq '.processes[0].shards[].tid')
    waits() { for tid in $tids; do cut -d ' ' -f 2 "/proc/$tid/schedstat"; done; }
    before=$(waits) began=$EPOCHREALTIME
    measure shardprof -p "$PID"
    TAKEN=$(paste <(waits) - <<<"$before" | awk -v seconds="$(calc "$EPOCHREALTIME - $began")" \
        '{ if ($1 - $2 > most) most = $1 - $2 } END { print most / seconds / 1e7 }')
    stop
}

start sharddemo --shards 1 --cpuset "$(($(nproc) - 1))" --load 0:work=60
taken_from_shards
note "default run, with a spare CPU: percent of the shard" "at most 1.5" "$TAKEN"
start sharddemo --shards "$(nproc)" --load 0:work=60
taken_from_shards
note "default run, without one: percent of a shard" "at most 4" "$TAKEN"

start sharddemo --shards 256 --sleep --load 0:work=60
shardprof -p "$PID" -d 5 >out 2>errors &
sleep 2
reader=$(grep -l heartbeat /proc/$!/task/*/comm)
read -r before _ <"${reader%comm}schedstat"
sleep 2
read -r after _ <"${reader%comm}schedstat"
wait $!
note "heartbeat of 256 shards: percent of a CPU" "at most 5" "($after - $before) / 2e7"
stop
