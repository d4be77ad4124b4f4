#!/usr/bin/env bats
# Open vSwitch, Valkey, and pollers that no description knows: the real programs.
# shellcheck disable=SC2154 # bats's `run` sets stderr

load ../common
load live

# One PMD thread on each CPU of the list, without a card. Port p0 is polled on the second CPU: start_ovs CPUS
start_ovs() {
    needs ovs-vswitchd
    export OVS_RUNDIR=$PWD OVS_LOGDIR=$PWD OVS_DBDIR=$PWD OVS_SYSCONFDIR=$PWD
    ovsdb-tool create conf.db
    spawn taskset -c "$CPU0" ovsdb-server conf.db --remote=punix:db.sock
    eventually test -S db.sock
    ovs-vsctl --no-wait init -- set Open_vSwitch . "other_config:pmd-cpu-mask=$(hwloc-calc --taskset --physical-input "${@/#/pu:}")"
    spawn taskset -c "$CPU0" ovs-vswitchd --enable-dummy --disable-system --disable-system-route --pidfile
    ovs-vsctl --timeout 20 add-br br0 -- set bridge br0 datapath-type=dummy \
        -- add-port br0 p0 -- set interface p0 type=dummy-pmd options:pstream=ptcp:5555:127.0.0.1 "other_config:pmd-rxq-affinity=0:$CPU1" \
        -- add-port br0 p1 -- set interface p1 type=dummy-pmd
}

# Each packet costs the PMD thread hundreds of actions.
flood_ovs() {
    ovs-ofctl add-flow br0 "in_port=p0,actions=$(printf 'mod_dl_src:02:00:00:00:00:01,output:p1,mod_dl_src:02:00:00:00:00:02,output:p1,%.0s' {1..400})"
    # shellcheck disable=SC2016 # for the inner shell
    spawn taskset -c "$CPU0" bash -c 'exec >/dev/tcp/127.0.0.1/5555
        while printf "\0\74\2\0\0\0\0\3\2\0\0\0\0\4\210\265%046d" {1..32}; do read -rt 0.002 <>fifo || :; done'
}

# Its busy and its idle cycles.
pmd_cycles() {
    ovs-appctl dpif-netdev/pmd-stats-show -pmd "$CPU1" | awk '/processing cycles:/ { busy = $3 } /idle cycles:/ { idle = $3 } END { print busy, idle }'
}

start_valkey() {
    needs valkey-server
    spawn valkey-server --bind 127.0.0.1 --port 7000 --save "" --io-threads 2 "$@"
    VALKEY=$PID
    eventually grep -q "Ready to accept" "$LOG"
}

start_testpmd() {
    needs dpdk-testpmd
    RUNTIME_DIRECTORY=$PWD spawn dpdk-testpmd --no-huge -m 256 --no-pci --no-shconf --vdev "$1" -l "$CPU0,$CPU1" -- \
        --total-num-mbufs 2048 --stats-period 100
    spins() { output=$(shardstat --json -s "$CPU1" 0.2 1 2>/dev/null) holds '.threads[0].user > 50'; }
    eventually spins
}

@test "an idle Open vSwitch is polling; without its description, it is not called pegged either" {
    start_ovs "$CPU1"
    exits 0 shardprof -d 1 --json
    holds ".runtime == \"ovs\" and (warnings - [\"steal\"]) == [] and (.shards[0] | .shard == $CPU1 and .load_source == \"counter\" and .load < 2 and .time.polling > 70)"
    exits 0 shardprof -p "$PID" --runtime none -d 1 --json
    holds '(warnings - ["steal"]) == [] and (finding("spinning").message | test("cannot be told from work"))'
}

@test "Open vSwitch's hot PMD thread is found, with its own count of load and the queue that causes it" {
    mkfifo fifo
    start_ovs "$CPU0" "$CPU1"
    flood_ovs
    has_usage() { ovs-appctl dpif-netdev/pmd-rxq-show -secs 5 | grep -qE 'port: p0 .*usage: +([5-9][0-9]|100) %'; }
    eventually has_usage
    read -r busy idle < <(pmd_cycles)
    exits 0 shardprof --pegged -d 3 --json
    read -r busy_after idle_after < <(pmd_cycles)
    holds ".profiled == [$CPU1] and (.shards[1].load | near(100 * ($busy_after - $busy) / ($busy_after - $busy + $idle_after - $idle); 5))"
    holds 'finding("imbalance") | (.message | test("port p0, queue 0")) and (.advice | test("pmd-rxq-affinity"))'
}

@test "Valkey is idle without a warning; under load, its hottest thread has the load that INFO gives" {
    start_valkey --io-threads-always-active yes
    exits 0 shardprof -d 1 --json
    holds '.runtime == "valkey" and (warnings - ["steal"]) == [] and [.shards[].shard] == [0, 1] and all(.shards[]; .load < 5)'
    spawn valkey-benchmark -p 7000 -c 2 -n 1000000000 eval 'for i = 1, 200000 do end' 0
    active() { valkey-cli -p 7000 info cpu | tr -d '\r' | awk -F : -v now="$EPOCHREALTIME" '/active_time_main/ { print $2, now }'; }
    is_loaded() { [[ $(valkey-cli -p 7000 info commandstats) =~ cmdstat_eval:calls=[0-9]{2} ]]; }
    eventually is_loaded
    read -r before began < <(active)
    exits 0 shardprof --pegged -d 3 --json
    read -r after ended < <(active)
    holds ".profiled == [0] and (.shards[0] | .load_source == \"counter\" and .load > 30 and (.load | near(100 * ($after - $before) / ($ended - $began); 5)))"
}

# bats test_tags=tolerant
@test "a Valkey that is stuck in a script is not called healthy" {
    start_valkey --busy-reply-threshold 100
    spawn valkey-cli -p 7000 eval 'while true do end' 0
    is_stuck() { [[ $(valkey-cli -p 7000 ping) == *BUSY* ]]; }
    eventually is_stuck
    exits 1 shardprof -d 1 --json --fail-on warning
    holds 'any(.findings[]; .shard == 0 and .severity != "note" and (.id | IN("stuck", "pegged")))'
    [[ $stderr == *"SCRIPT KILL"* ]]
}

# bats test_tags=tolerant
@test "a command that sleeps is shown under its caller, and not under calls that have returned" {
    start_valkey --enable-debug-command yes
    valkey-cli -p 7000 eval 'return 1' 0
    spawn valkey-cli -p 7000 debug sleep 30
    eventually grep -q nanosleep "/proc/$VALKEY/wchan"
    exits 0 shardprof -d 1 --metrics none
    [[ $output == *"called by debugCommand <- call"* ]]
}

# bats test_tags=tolerant
@test "Valkey's password comes from --credentials, and is shown nowhere" {
    start_valkey --requirepass s3cret --unixsocket "$PWD/own.sock" --user ops on '>t0ken' +info
    exits 0 shardprof -p "$VALKEY" -d 0.3
    [[ $stderr == *"wants a password"*--credentials* ]]
    for secret in s3cret ops:t0ken; do
        for place in "" 127.0.0.1:7000 "$PWD/own.sock"; do
            exits 0 shardprof -p "$VALKEY" -d 0.3 --json --credentials <(echo "$secret") ${place:+--metrics "$place"}
            holds '.shards[0].load_source == "counter"'
        done
    done
    exits 0 shardprof -p "$VALKEY" -d 0.3 --credentials <(echo wr0ng)
    [[ $stderr == *"refuses the credentials"* && $stderr$output != *wr0ng* ]]
    [[ $(valkey-cli -p 7000 -a s3cret info stats) == *acl_access_denied_auth:1$'\r'* ]]
    refuses "a password goes in --credentials" shardprof -p "$VALKEY" --metrics 127.0.0.1:7000,password=s3cret
    [[ $stderr != *s3cret* ]]
}

# bats test_tags=tolerant
@test "what describe proposes for an idle testpmd calls it polling, and a busy one work" {
    start_testpmd net_null0,no-rx=1
    shardprof describe -p "$PID" -d 1 >proposed.ini
    grep -x 'thread = .*worker-*%shard' proposed.ini
    exits 0 shardprof -p "$PID" --runtime proposed.ini -d 1 --json
    holds '.shards[1] | .load < 5 and .time.polling > 70'
    stop_all
    start_testpmd net_null0
    exits 0 shardprof -p "$PID" --runtime proposed.ini -d 1 --json
    holds '.shards[1] | .load > 80 and .time.polling < 20'
}

@test "describe leaves a light load out of the polling, and refuses a program without shards" {
    start_demo --load 0:work=15,1:work=15
    shardprof describe -p "$PID" -d 1 >proposed.ini
    grep -x 'thread = shard-%shard' proposed.ini
    run -1 grep '^frame = hash_rows' proposed.ini
    stop_all
    start_demo --load 1:work=100
    exits 0 shardprof --runtime proposed.ini -d 1 --json
    holds '.shards[0].load < 10 and finding("pegged").shard == 1'
    spawn sleep 60
    refuses "needs no description" shardprof describe -p "$PID"
    refuses "give -p PID" shardprof describe
}
