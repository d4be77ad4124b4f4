#!/usr/bin/env bats
# Requests that the demo stages, in each of our outputs.

load ../common
load live

# bats test_tags=basic
@test "requests that are served earn 'No warnings', and a program that counts none does not" {
    start_demo --sleep --requests rate=500
    exits 0 shardprof -d 2 --latency 200 -o run.shardprof
    [[ ${lines[1]} =~ ^Requests:\ (9[0-9]{2}|1,0[0-9]{2})\ queries\ a\ second && $output == *"No warnings"* ]]
    stop_all
    start_demo --sleep
    exits 0 shardprof -d 1
    [[ $output != *"No warnings"* && $output == *"Only the reactor was checked"* ]]
}

# bats test_tags=tolerant
@test "failing requests and their queue are one chain with one next step, in a recording too" {
    start_demo --sleep --requests rate=500,queue=200,timeout=30
    sleep 0.3
    exits 0 shardprof -d 2 --json -o run.shardprof
    holds '.requests[0] | .kind == "query" and (.per_second | near(1000; 50)) and (.failed_percent | near(30; 2)) and .p99_ms > 192 and .p99_ms < 384'
    holds '.findings[0] | .id == "failing-requests" and .severity == "critical" and .advice == "start sharddemo with a lower queue="'
    holds '[.findings[] | select(.id == "admission") | [.shard, .explains]] == [[0, "failing-requests"], [1, "failing-requests"]]'
    live=$output
    exits 0 shardprof report run.shardprof --json
    [[ $output == "$live" ]]
    output=$(jq '{ requests }' <<<"$live") has_pinned_fields shardprof-requests
    exits 0 shardprof report run.shardprof
    [[ ${lines[2]} == "critical failing-requests  30% of queries time out." && ${lines[3]} == *"because (admission)"* && ${lines[4]} == *"next: "* ]]
    exits 0 pegged sharddemo
    [[ $output =~ query:\ [0-9]+\ a\ second,\ (29|30|31)%\ fail ]]
}

# bats test_tags=tolerant
@test "slow requests with no cause are unexplained, and diff shows how they changed" {
    start_demo --sleep --requests rate=200
    exits 0 shardprof -d 1 -o fast.shardprof
    stop_all
    start_demo --sleep --requests rate=200,remote=300
    sleep 0.4
    exits 0 shardprof -d 1 --json -o slow.shardprof
    holds '.findings[0] | .id == "slow-requests" and (.message | test("unexplained.*Not checked: other nodes"))'
    exits 0 shardprof report slow.shardprof --latency 600 --json
    holds 'finding("slow-requests") == null and any(.passed[]; . == "slow-requests")'
    exits 0 shardprof diff fast.shardprof slow.shardprof --json
    holds '.a.requests[0].p50_ms < 50 and .b.requests[0].p50_ms > 256'
    exits 0 shardprof diff fast.shardprof slow.shardprof
    [[ $output == *queries* ]]
}

# bats test_tags=tolerant
@test "the recorder's incident and textfile have the requests" {
    start_demo --sleep --requests rate=500,shed=40
    spawn shardprof record --dir kept --textfile demo.prom
    recorder=$PID
    is_exported() { grep -qs 'shardkit_finding{.*id="failing-requests"' demo.prom; }
    eventually is_exported
    kill "$recorder" && wait "$recorder"
    promtool check metrics <demo.prom
    grep -E 'shardkit_requests_failed_ratio\{.*kind="query"\} 0\.(39|40|4$)' demo.prom
    exits 0 shardprof report kept --json
    holds 'any(.incidents[]; .id == "failing-requests" and (.requests[0].failed_percent | near(40; 2)))'
}

@test "background work makes no bursts, and does not hide those of the foreground" {
    start_demo --load 0:sweep=400,1:burst=400
    exits 0 shardprof -d 4 --json
    holds '[.findings[] | select(.id == "bursts") | .shard] == [1] and all(.skipped[]; .id != "bursts")'
    holds '.shards[0].activities[0] | .name == "upkeep" and .background and (.percent | near(29; 12))'
}

# hints SECONDS
hints() {
    printf 'scylla_%s{shard="%d"} %d\n' reactor_cpu_busy_ms 0 $((100 * $1)) reactor_cpu_busy_ms 1 $((100 * $1)) \
        hints_manager_written 0 $((10 * $1)) hints_manager_written 1 $((5000 * $1))
}

# bats test_tags=tolerant
@test "the manual's description adds a finding on a new series, which is skipped where that is missing" {
    sed -n '/adds a finding to ScyllaDB/,/^### /p' "$TOP/docs/runtimes.md" | sed -n '/^\[runtime/,/^advice/p' >hints.ini
    hints 0 >reply && hints 1 >reply.later
    start named_threads syscall-0 reactor-1
    target=$PID
    start mock_endpoint 9180 later reply
    exits 0 shardprof -p "$target" --runtime hints.ini --metrics 127.0.0.1:9180 -d 1 --json -o run.shardprof
    holds '[.findings[] | select(.id == "hints")] | length == 1 and (.[0] | .shard == 1 and .advice == "nodetool status" and
        (.evidence.written | near(5000; 500)) and (.message | test("^shard 1 stores [0-9,]+ hints a second")))'
    grep -q 'GET .*__name__=hints_manager_written' "$LOG"
    exits 0 shardprof report run.shardprof --json
    holds 'finding("hints").shard == 1'
    sed -i /hints/d reply reply.later
    exits 0 shardprof -p "$target" --runtime hints.ini --metrics 127.0.0.1:9180 -d 0.5 --json
    holds 'any(.skipped[]; .id == "hints" and (.reason | test("hints_manager_written")))'
}

# bats test_tags=tolerant
@test "a shard that is stuck in writing its log names the reader" {
    mkfifo log
    spawn sh -c 'exec sleep 60 <log'
    reader=$PID
    start sh -c 'exec sharddemo --sleep --load 1:log=20 2>log'
    is_held_up() { grep -q pipe_write "/proc/$PID"/task/*/wchan; }
    eventually is_held_up
    exits 0 shardprof -d 3 --json
    holds ".findings[0] | .id == \"stuck\" and .shard == 1 and .evidence.reader_pid == $reader and (.message | test(\"sleep .pid $reader\")) and
        (.advice | test(\"restart the node\") | not)"
}
