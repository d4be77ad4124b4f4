#!/usr/bin/env bats

load ../common
load live

follow_advice() {
    jq -r ".findings[] | select(.id == \"$1\").advice" <<<"$output" >advice
    sh -e advice >/dev/null
}

# bats test_tags=basic
@test "a pinned program passes; widened it fails, and the advice mends it" {
    start_demo --sleep
    exits 0 shardcheck --json --expect "0=$CPU0,1=$CPU1"
    holds '.skipped == [] and warnings == []'
    taskset -cp "$CPU0,$CPU1" "$(shardmap -s 1 --json | jq '.processes[0].shards[0].tid')"
    exits 1 shardcheck --json
    holds 'warnings == ["unpinned"]'
    follow_advice unpinned
    exits 0 shardcheck --expect "0=$CPU0,1=$CPU1"
}

@test "two instances on one CPU fail, and the advice mends it" {
    start_demo --shards 1 --sleep
    first=$PID
    start_demo --shards 1 --sleep --port 0
    exits 1 shardcheck --json
    holds "warnings == [\"shared-cpu\"] and (.findings[0] | .pid == $PID and .evidence.other_pid == $first)"
    follow_advice shared-cpu
    (($(nproc) > 2)) || exits 0 shardcheck
}

@test "ten busy processes squeezed on one CPU fail with --children, and the advice mends it" {
    spawn taskset -c "$CPU0" sh -c 'for i in 0 1 2 3 4 5 6 7 8 9; do timeout 30 sha1sum /dev/zero & done; wait'
    all_have_started() { (($(pgrep -cx -r R sha1sum) == 10)); }
    eventually all_have_started
    mapfile -t -O 1 STARTED < <(shardcheck --show --children -p "$PID" --json | jq '.threads[] | select(.name == "sha1sum").pid')
    exits 1 shardcheck -p "$PID" --children --json -d 1
    holds 'warnings == ["shared-cpu"] and .findings[0].evidence.threads == 10'
    follow_advice shared-cpu
    exits 0 shardcheck -p "$PID" --children
}

@test "a busy process on a shard's CPU is an intruder" {
    start_demo --shards 1 --sleep
    spawn taskset -c "$CPU0" sha1sum /dev/zero
    exits 1 shardcheck --json
    holds "warnings == [\"intruder\"] and .findings[0].evidence.intruder_pid == $PID"
    follow_advice intruder
    exits 0 shardcheck
}

@test "a quota below a CPU a shard fails, and the advice mends it" {
    make_cgroup
    start_demo --sleep
    echo "$PID" >"$CGROUP/inner/cgroup.procs"
    exits 1 shardcheck --json
    holds 'warnings == ["quota"]'
    follow_advice quota
    exits 0 shardcheck
}

# bats test_tags=tolerant
@test "--show agrees with taskset on lists and masks" {
    start named_threads "a (b)@$CPU1" $'new\nline' "c@$CPU0"
    RANDOM=11
    choices=("$CPU0" "$CPU1" "$CPU0,$CPU1" "0-4095:$((1 + CPU1))")
    for _ in 1 2 3; do
        for task in "/proc/$PID/task/"*; do
            taskset -cp "${choices[RANDOM % 4]}" "${task##*/}" >/dev/null
            echo "${task##*/} $(taskset -cp "${task##*/}" | cut -d' ' -f6) $(taskset -p "${task##*/}" | cut -d' ' -f6)"
        done | sort -n >expected
        exits 0 shardcheck --show -p "$PID"
        awk 'NR > 1 { print $2, $(NF - 1), $NF }' <<<"$output" | diff expected -
    done
}

# bats test_tags=tolerant
@test "pages are found on this machine's node, even under another's topology" {
    needs_corpus
    start_demo --shards 1 --sleep
    run shardcheck --snapshot node.tar --topology "$SHARDKIT_CORPUS/hwloc/32em64t-2n8c2t-pci-normalio.xml"
    [[ $(tar -xOf node.tar "shardkit/pages/$PID") =~ ^all\ [0-9]+\ [1-9] ]]
}

@test "a snapshot gives the same findings, and holds no secrets" {
    start env SECRET=in-the-environment sharddemo --cpuset "$CPU0,$CPU0" --sleep --address 127.0.0.99
    spawn taskset -c "$CPU0" sha1sum /dev/zero --tag
    spawn bash -c 'exec -a "db: password=hunter2" sleep 60'
    exits 1 shardcheck --json --snapshot node.tar
    live=$output
    holds 'warnings == ["intruder", "shared-cpu"]'
    stop_all
    [[ $(stat -c %a node.tar) == 600 ]]
    run -1 grep -aE "in-the-environment|127.0.0.99|hunter2|--tag|HostName" node.tar
    mkdir node
    tar -xf node.tar -C node
    exits 1 shardcheck --json --sysroot node
    [[ $output == "$live" ]]
}

# bats test_tags=tolerant
@test "a snapshot never follows a link, and a failed one leaves the old file" {
    start_demo --sleep
    echo precious >kept
    ln -s kept link
    run -2 shardcheck --snapshot link
    refuses "no process" shardcheck --snapshot kept -p 99999
    [[ $(<kept) == precious && $(echo kept*) == kept ]]
}
