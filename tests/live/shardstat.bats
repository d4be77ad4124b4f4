#!/usr/bin/env bats

load ../common
load live

# Makes one JSON array of the last command's lines.
all_lines() {
    output=$(jq -s . <<<"$output")
}

@test "a row for each shard agrees with pidstat over the same window" {
    start_demo --sleep --load 0:work=40,1:kernel=60
    demo=$PID
    spawn env LC_ALL=C S_COLORS=never pidstat -t -u -p "$demo" 4 1
    exits 0 shardstat --json 4 1
    wait "$PID"
    holds '[.threads[].shard] == [0, 1] and (.threads[0].load | near(40; 5)) and .resident_bytes > 100000'
    for shard in 0 1; do
        read -r user system waiting < <(awk "/^Average.*shard-$shard/ { print \$5, \$6, \$8 }" "$LOG")
        holds ".threads[$shard] | (.user | near($user; 2)) and (.system | near($system; 2)) and (.waiting | near($waiting; 2))"
        holds ".threads[$shard] | (.user + .system + .waiting + .sleeping | near(100; 0.05)) and .voluntary_switches > 10"
    done
}

# bats test_tags=basic
@test "INTERVAL and COUNT work as vmstat's, and the text ends with the mean and the peak" {
    start_demo --sleep --load 1:work=50
    exits 0 shardstat --json 0.2 3
    [[ ${#lines[@]} == 3 ]]
    exits 0 shardstat 0.3 2
    [[ ${lines[0]} == *"100% is one CPU" && $output == *"SHARD "*" UTIL LOAD "* && $output == *"mean CPU "*", peak "*"of 2"* ]]
    exits 0 shardstat --machine --json -s 1
    holds "(.threads | length) == 1 and (.threads[0] | .user + .system + .waiting + .sleeping | near(100 / $(getconf _NPROCESSORS_ONLN); 0.05))"
    exits 0 shardstat --threads --json 0.2 1
    holds '[.threads[].shard] == [0, 1, null]'
    exits 0 shardstat --json -t "$(jq '.threads[1].tid' <<<"$output")" 0.2 1
    holds '[.threads[].name] == ["shard-1"]'
    exits 0 timeout --preserve-status -s INT 1 shardstat 0.2
    [[ $output == *"mean CPU"* ]]
}

# bats test_tags=tolerant
@test "lock wait is told from other sleep" {
    start busy_threads locks
    exits 0 shardstat -p "$PID" --json
    holds '[.threads[] | select(.name != "busy_threads") | [.name, .lock_wait > 99, .sleeping > 90]] == [["waiter", true, true], ["napper", false, true]]'
    [[ $(</proc/sys/kernel/task_delayacct) != 0 ]] || holds 'all(.threads[]; .io_wait == null)'
}

# bats test_tags=tolerant
@test "--files gives a program's own byte counts, with paths and sockets" {
    exits 0 shardstat --files --json 0.5 -- busy_threads files
    all_lines
    holds "def sum(f; key): [.[].files[] | select(.path // \"\" | f) | .[key]] | add; $stderr as \$own |
        sum(endswith(\"/data\"); \"write_bytes\") == \$own.written and sum(startswith(\"pipe:\"); \"read_bytes\") == \$own.piped and
        (sum(test(\"^udp 127.0.0.1:7777 -> |^socket:\"); \"read_bytes\") == \$own.received) and sum(startswith(\"udp\"); \"write_percent\") > 0"
}

@test "the rounding of ticks is not shown as something that exited" {
    exits 0 shardstat --json 0.1 -- busy_threads files
    all_lines
    holds 'length > 10 and ([.[:-1][].threads[].name] | unique == ["busy_threads"])'
}

# bats test_tags=tolerant
@test "--files names what a program wrote just before it ended" {
    mkfifo idle
    exits 0 shardstat --files --json 0.5 -- bash -c 'exec >data; echo first; read -rt 0.7 <>idle; echo last'
    all_lines
    holds '[.[].files[] | select(.fd == 1) | [(.path // "" | endswith("/data")), .write_bytes]] == [[true, 6], [true, 5]]'
}

# bats test_tags=tolerant
@test "--files counts a read that began before we came" {
    mkfifo idle
    spawn sh -c 'exec cat <>idle'
    eventually grep -q pipe_read "/proc/$PID/wchan"
    exits 0 shardstat -p "$PID" --files --json 0.5 1
    holds '.files[0] | .fd == 0 and (.path | endswith("/idle")) and .read_percent > 99 and .read_bytes == 0'
}

# bats test_tags=tolerant
@test "--counters counts what the machine has, and is n/a for the rest" {
    exits 0 shardstat --counters --json 60 -- dd if=/dev/zero of=/dev/null bs=1 count=50000 status=none
    holds '.threads[0].counters | (.syscalls | near(100100; 100)) and has("ipc") and (.cycles == null or .cycles > 100000)'
    [[ -e /sys/bus/event_source/devices/cpu ]] || holds '.threads[0].counters | .cycles == null and .ipc == null'
    refuses "'flops' is not an event" shardstat --counters=cycles,flops -- true
}

@test "a command's short-lived descendants count, and its status is passed on" {
    exits 7 shardstat --json 0.4 -- bash -c 'for i in {1..60}; do head -c 4000000 /dev/zero | sha1sum >/dev/null; done; times >used; exit 7'
    all_lines
    used=$(tr 'ms\n' '   ' <used | awk '{ print ($1 + $3 + $5 + $7) * 60 + $2 + $4 + $6 + $8 }')
    holds "map(([.threads[] | .user + .system] | add) * .seconds / 100) | add | near($used; 0.1 + $used / 10)"
    exits 143 shardstat -- sh -c 'kill $$'
    refuses "cannot run no-such-program" shardstat -- no-such-program
}

@test "threads that come and go, and a process that exits, give no wrong figure" {
    start busy_threads churn
    exits 0 shardstat -p "$PID" --json 0.5 4
    all_lines
    holds 'all(.[]; .user + .system | . > 60 and . < 115) and all(.[].threads[] | select(.tid); .user + .system + .waiting + .sleeping | near(100; 0.05))'
    start_demo --sleep --seconds 1
    exits 0 shardstat -p "$PID" --json 0.2
    [[ $stderr == *"has exited"* ]]
}

# bats test_tags=tolerant
@test "--children follows a tree that is already running" {
    spawn sh -c 'sh -c "timeout 20 sha1sum /dev/zero; :" & wait'
    eventually pgrep -x -r R sha1sum
    exits 0 shardstat -p "$PID" --children --json
    holds '(.threads | length) == 4 and (.threads[] | select(.name == "sha1sum") | .user + .system + .waiting > 80)'
    kill "$(jq '.threads[] | select(.name == "sha1sum") | .pid' <<<"$output")"
}

# bats test_tags=tolerant
@test "bad input gets one line" {
    start_demo --sleep
    refuses "has no thread 1;" shardstat -p "$PID" -t 1
    refuses "'scylla' is not an interval" shardstat scylla
    refuses "'0' is not a count" shardstat 1 0
    refuses "nothing follows" shardstat --
    share_with_user shardstat
    refuses "run as root" as_user shardstat --files --metrics none
}

@test "the JSON has its pinned fields" {
    start_demo --load 0:kernel=30
    exits 0 shardstat --json --files --counters=page-faults 0.5 1
    has_pinned_fields shardstat
}

@test "the time of a slow or hung first scrape is no part of the interval" {
    start_demo --sleep --shards 1 --load 0:work=50
    local demo=$PID port=9180
    for mode in slow hang; do
        start mock_endpoint $((++port)) "$mode" 'demo_utilization_percent{shard="0"} 50'
        exits 0 shardstat -p "$demo" --json --metrics "127.0.0.1:$port" 0.5 1
        holds '.threads[0] | .user + .system + .waiting | near(50; 7)'
    done
}
