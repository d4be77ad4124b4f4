#!/usr/bin/env bats
# Other reactors than Seastar's: the real programs where Debian has them.

load ../common
load live

start_haproxy() {
    needs haproxy wrk
    cat >haproxy.cfg <<END
global
  nbthread 2
  cpu-map auto:1/1-2 $CPU0 $CPU1
  $1
defaults
  mode http
  timeout client 5s
frontend only
  bind 127.0.0.1:8080 thread 2
  ${2:-}
  http-request return status 200
END
    spawn haproxy -W -f haproxy.cfg
    MASTER=$PID
    eventually curl -sf 127.0.0.1:8080
}

start_nginx() {
    needs nginx wrk
    cat >nginx.conf <<END
daemon off; pid $PWD/pid; error_log stderr; worker_processes 2; events {}
http { access_log off; keepalive_requests 1000000000; server { listen 127.0.0.1:8080; return 200; } }
END
    spawn nginx -c "$PWD/nginx.conf"
    MASTER=$PID
    eventually curl -sf 127.0.0.1:8080
    mapfile -t WORKERS < <(pgrep -P "$MASTER")
    STARTED+=("${WORKERS[@]}")
}

# Profiles for 3 s, and sets BUSIEST and RAN to the thread that ran most meanwhile and its percentage, by schedstat.
profile_beside_schedstat() {
    local files=() pid
    for pid in $(pgrep -P "$MASTER"); do
        files+=("/proc/$pid"/task/*/schedstat)
    done
    local before=$EPOCHREALTIME
    grep . "${files[@]}" >before
    exits 0 shardprof --pegged -d 3 --json
    read -r RAN BUSIEST < <(grep . "${files[@]}" | paste -d ' ' before - |
        awk -F '[/: ]' -v seconds="$(jq -n "$EPOCHREALTIME - $before")" '{ print ($16 - $7) / seconds / 1e7, $5 }' | sort -rn)
}

# A jq filter on a shard. The load also has a share of the wait for a CPU, which a hypervisor can make long.
load_is_run_time() {
    echo "((.time.work + .time.kernel) as \$ran | (\$ran | near($RAN; 10)) and .load > \$ran - 1 and .load < \$ran + .time.waiting + 1)"
}

stolen_ticks() {
    awk -v cpu="cpu$CPU1" '$1 == cpu { print $9 }' /proc/stat
}

# bats test_tags=tolerant
@test "testpmd is mapped, and is not called pegged for spinning" {
    needs dpdk-testpmd
    RUNTIME_DIRECTORY=$PWD spawn dpdk-testpmd --no-huge -m 256 --no-pci --no-shconf --vdev net_ring0 -l "$CPU0,$CPU1" -- \
        --total-num-mbufs 2048 --stats-period 100
    spins() { output=$(shardstat --json -s "$CPU1" 0.2 1 2>/dev/null) holds '.threads[0].user > 50'; }
    eventually spins
    exits 0 shardmap
    [[ $output == "shard: $CPU0, cpu: $CPU0"$'\n'"shard: $CPU1, cpu: $CPU1" ]]
    exits 0 shardprof --pegged -d 1 --json
    holds '.runtime == "dpdk" and .method == "none" and finding("pegged") == null and finding("imbalance") == null and
        (.shards[1] | .load == null and .time.unknown > 80 and .time.work == null and .time.polling == null) and
        (finding("low-confidence").message | test("cannot be told"))'
    [[ $stderr == *dpdk_telemetry.v2*"counts no busy cycles"* ]]
    exits 0 shardprof --pegged -d 0.5
    [[ $output == *"Which is the hottest cannot be told"* ]]
}

@test "HAProxy's loaded thread is found through its master, and its load is its run time" {
    start_haproxy ""
    for connections in 1 16; do
        spawn taskset -c "$CPU0" wrk -t1 "-c$connections" -d30 http://127.0.0.1:8080/
        profile_beside_schedstat
        holds ".runtime == \"haproxy\" and .profiled == [2] and (.shards[1] | .tid == $BUSIEST and $(load_is_run_time))"
        kill "$PID"
    done
    exits 0 shardmap -p "$MASTER"
    [[ $output == "shard: 1, cpu: $CPU0"$'\n'"shard: 2, cpu: $CPU1" ]]
}

@test "a saturated HAProxy thread is pegged, because its idle peer shows that it does not spin" {
    start_haproxy "" "$(for _ in {1..40}; do echo 'http-request set-var(txn.a) str(a),sha2(512),sha2(512),sha2(512),hex'; done)"
    spawn taskset -c "$CPU0" wrk -t1 -c64 -d30 http://127.0.0.1:8080/
    exits 0 shardprof --pegged -d 1 --json
    holds 'finding("pegged").shard == 2 and .shards[1].load > 97'
    stolen=$(stolen_ticks)
    exits 0 shardstat --json 0.5 1
    holds ".threads[1].load > 97 - ($(stolen_ticks) - $stolen + 1) / .seconds"
}

@test "with busy-polling, HAProxy's idle thread is polling" {
    start_haproxy busy-polling
    exits 0 shardprof -d 1 --json
    holds 'warnings == [] and all(.shards[]; .load < 5 and .time.polling > 85)'
    spawn taskset -c "$CPU0" wrk -t1 -c8 -d30 http://127.0.0.1:8080/
    exits 0 shardprof -d 2 --json
    holds '(.shards[0] | .load < 5 and .time.polling > 10 * (.time.work + .time.kernel + .time.unknown)) and .shards[1].load > 20'
}

@test "nginx's loaded worker is found, and its load is its run time" {
    start_nginx
    taskset -cp "$CPU1" "${WORKERS[0]}"
    taskset -cp "$CPU1" "${WORKERS[1]}"
    spawn taskset -c "$CPU0" wrk -t1 -c1 -d30 http://127.0.0.1:8080/
    profile_beside_schedstat
    holds ".runtime == \"nginx\" and .pid == $MASTER and finding(\"interrupts\") == null and (.shards | length == 2) and
        (.shards[.profiled[0]] | .pid == $BUSIEST and $(load_is_run_time) and .time.unknown == 0 and
            any(.top[]; .callers | test(\"ngx_\")))"
    exits 0 shardstat --json 0.5 1
    holds "[.threads[].pid] == [${WORKERS[0]}, ${WORKERS[1]}] and (.threads | max_by(.load).pid == $BUSIEST)"
}

# bats test_tags=tolerant
@test "an nginx worker stands for its master, unpinned workers are usual, and a snapshot keeps them" {
    start_nginx
    exits 0 shardmap -p "${WORKERS[1]}" --json
    holds ".processes | length == 1 and .[0].pid == $MASTER and [.[0].shards[].pid] == [${WORKERS[0]}, ${WORKERS[1]}]"
    live=$output
    exits 0 shardcheck --json --snapshot saved.tar
    holds 'finding("unpinned").severity == "note"'
    mkdir saved && tar -C saved -xf saved.tar
    exits 0 shardmap --sysroot saved --json
    [[ $output == "$live" ]]
}

@test "an nginx reload ends a profile early, and top and shardstat go on with the new workers" {
    start_nginx
    reload_soon() { spawn bash -c "sleep 0.7; kill -HUP $MASTER"; }
    reload_soon
    exits 0 shardprof -d 3 --json
    holds '.seconds < 1 and warnings == [] and (.remarks[0] | test("was replaced"))'
    for command in "shardprof top --count 3 --json" "shardstat --json 0.5 3"; do
        reload_soon
        # shellcheck disable=SC2086 # a command and its options
        exits 0 $command
        ((${#lines[@]} == 3))
        output=${lines[2]} holds "[(.shards // .threads)[].pid] == [$(pgrep -d , -P "$MASTER")]"
    done
    mapfile -t -O "${#STARTED[@]}" STARTED < <(pgrep -P "$MASTER")
}

# bats test_tags=tolerant
@test "lcores that are not their CPUs keep their ids" {
    start mock_poller dpdk socket good "app=$CPU0" "dpdk-worker7=$CPU1" --lcores "7@($CPU1),5@$CPU0"
    exits 0 shardmap
    [[ $output == "shard: 5, cpu: $CPU0"$'\n'"shard: 7, cpu: $CPU1" ]]
}

@test "a spin barrier is polling, and children on a worker's CPU are its work" {
    for how in self child fork; do
        start barrier "$how" "$CPU0" "$CPU1"
        exits 0 shardprof -d 2 --json -o run.shardprof
        # 4 ms of each round of 20.
        holds '.runtime == "shadow" and warnings == ["imbalance", "pegged"] and finding("pegged").shard == 1 and
            (.shards[0] | (.load | near(20; 8)) and .time.polling > 65) and .shards[1].top[0].function == "simulate_host"'
        live=$output
        exits 0 shardprof report run.shardprof --json
        [[ $output == "$live" ]]
        exits 0 shardcheck
        stop_all
    done
}

@test "a stranger on a Shadow worker's CPU is still an intruder" {
    start barrier child "$CPU0" "$CPU1"
    spawn taskset -c "$CPU1" sha256sum /dev/zero
    exits 0 shardprof -d 2 --json
    holds 'finding("starved") | .shard == 1 and .evidence.intruder == "sha256sum"'
}

@test "threads of a pool share a row, but for one that stands out" {
    cp "$(command -v mock_poller)" ceph-osd
    start ./ceph-osd ceph osd.asok good "ceph-osd=$CPU0" "msgr-worker-0=$CPU0:0" "msgr-worker-1=$CPU0:0" \
        "tp_osd_tp=$CPU1" "tp_osd_tp=$CPU1" "tp_osd_tp=$CPU1:0"
    exits 0 shardprof -d 1 --json -o run.shardprof
    holds '.runtime == "ceph" and all(.shards[]; .shard == null) and
        ([.shards[] | [.name, .threads]] | sort == [["msgr-worker", 2], ["tp_osd_tp", null], ["tp_osd_tp", 2]]) and
        (.shards[] | select(.name == "msgr-worker") | .time | (.work | near(50; 10)) and ([.[]] | add | near(100; 0.1))) and
        any(.findings[]; .id == "pegged" and (.message | test("thread tp_osd_tp")))'
    live=$output
    exits 0 shardprof report run.shardprof --json
    [[ $output == "$live" ]]
    exits 0 shardprof top --count 2 --json
    output=${lines[1]} holds '[.shards[].threads] | sort == [null, 2, 2]'
    refuses "it has pools of threads" shardmap
}

# bats test_tags=tolerant
@test "a description in the site's folder adds a runtime or extends one, and a wrong one is named" {
    # This file's mount namespace is its own.
    cp -a /etc etc && mkdir -p etc/shardkit/runtimes && mount --bind etc /etc
    folder=/etc/shardkit/runtimes
    start named_threads core0 core1 extra-7 syscall-0
    printf '[runtime]\nformat = 1\nname = seastar\nextends = seastar\n[shards]\nthread = extra-%%shard\n' >$folder/more.ini
    added=$(shardmap --json)
    printf '[runtime]\nformat = 1\nname = mine\nprocess = named_*\n[shards]\nthread = core%%shard\n' >$folder/mine.ini
    own=$(shardmap --json)
    printf '[runtime]\nformat = 1\nname = loop\nextends = nothing\n' >$folder/wrong.ini
    run --separate-stderr shardmap
    umount /etc
    [[ $status == 2 && $stderr == *"$folder/wrong.ini:4: 'extends' names 'nothing'"* ]]
    output=$added holds '.processes[0] | .runtime == "seastar" and [.shards[].shard] == [0, 7]'
    output=$own holds '.processes[0] | .runtime == "mine" and [.shards[].name] == ["core0", "core1"]'
}

# bats test_tags=tolerant
@test "--explain names each rule's line, and gives the stacks that need one" {
    start_demo --shards 1 --load 0:work=50
    printf '[runtime]\nformat = 1\nname = mine\n[shards]\nthread = shard-%%shard\n[polling]\nframe = poll_events\nframe = typo\n' >mine.ini
    exits 0 shardprof -d 1 --runtime mine.ini --explain -o run.shardprof
    [[ $output == *"[polling] frame = poll_events  (mine.ini:7)"*"matched no rule"*hash_rows*run_task*shard_loop*"by line: 8."* ]]
    exits 0 shardprof report run.shardprof --runtime demo --explain --json
    holds '.explain[0] | .unmatched < 1 and
        (first(.stacks[] | select(.frames[0] == "hash_rows")) | .rule == "run_task" and (.percent | near(48; 8)))'
}
