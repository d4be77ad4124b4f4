#!/usr/bin/env bats
# Finding the endpoint, and endpoints that misbehave.

load ../common
load live

GAUGE=$'app_reactor_utilization{shard="0"} 42.5\n'

start_mock() {
    start named_threads syscall-0
    target=$PID
    start mock_endpoint 9180 "$@"
}

# bats test_tags=tolerant
@test "the endpoint is the target's own socket, wherever it is bound, and never a proxy" {
    start mock_endpoint 9280 always 'demo_utilization_percent{shard="0"} 99'
    mock_log=$LOG
    start_demo --sleep --address 127.0.0.7
    http_proxy=http://127.0.0.1:9280 all_proxy=http://127.0.0.1:9280 exits 0 shardprof -d 0.3 --json
    holds '.metrics == "http://127.0.0.7:9280/metrics" and .shards[0].utilization < 50'
    [[ $(<"$mock_log") == ready ]]
}

# bats test_tags=tolerant
@test "another process's socket on the usual port is left alone" {
    start_mock always "$GAUGE"
    exits 0 shardmap -p "$target" --long
    [[ ${lines[1]} == *n/a && $stderr == *"does not listen on port 9180; pass --metrics"* && $(<"$LOG") == ready ]]
}

# bats test_tags=tolerant
@test "a port flag moves the endpoint, and 0 turns it off" {
    start_demo --sleep --port=9999
    exits 0 shardprof -d 0.3 --json
    holds '.metrics == "http://127.0.0.1:9999/metrics"'
    stop_all
    start_demo --sleep --port 0
    exits 0 shardprof -d 0.3 --json
    [[ $stderr == *"--port 0"* ]]
}

# bats test_tags=tolerant
@test "a filter is asked for, and a server may ignore it or answer it with nothing" {
    for mode in always picky; do
        start_mock "$mode" "$GAUGE"
        exits 0 shardmap -p "$target" --long --metrics http://user:secret@127.0.0.1:9180/metrics
        [[ ${lines[1]} == *42.5 && -z $stderr && $(sed -n 2p "$LOG") == "GET /metrics?__name__=reactor_* "* ]]
        stop_all
    done
}

# bats test_tags=tolerant
@test "an endpoint that fails gets one line, and the samples go on" {
    start_demo --shards 1 --load 0:work=60
    demo=$PID
    goes_on() {
        exits 0 timeout 20 shardprof -p "$demo" -d 1 --json --metrics "user:secret@127.0.0.1:$1"
        echo "$stderr"
        holds '.shards[0] | .load_source == "samples" and (.load | near(60; 10))'
        [[ ${#stderr_lines[@]} == 1 && $stderr == *"${expected[$1]}"* && $stderr$output != *secret* ]]
    }
    local expected=() port=9180
    while IFS='|' read -r mode body says; do
        start taskset -c "$CPU1" mock_endpoint "$port" "$mode" "$body"
        expected[port++]=$says
    done <<'END'
always|<html><body>Log in</body></html>|HTML, not metrics
always|up 1|no load of any demo shard
error||HTTP 500
redirect||redirects
hang||said nothing
drip||did not end in time
endless||did not end in time
END
    for port in {9180..9183}; do goes_on "$port"; done
    # The last three wait for a time limit.
    side_by_side goes_on {9184..9186}
    exits 0 shardprof -p "$demo" -d 0.3 --metrics 127.0.0.1:1
    [[ $stderr == *"Connection refused"* ]]
    refuses "--metrics takes an HTTP" shardprof -p "$demo" --metrics file:///etc/passwd
}

# bats test_tags=tolerant
@test "a hung endpoint does not make a busy shard stuck" {
    start_demo --shards 1 --load 0:work=100
    start mock_endpoint 9180 hang
    exits 0 shardprof -d 4 --json --metrics 127.0.0.1:9180
    holds 'finding("stuck") == null and .shards[0].load > 90'
}

# bats test_tags=plain,tolerant
@test "a scrape past its limits gets one line, in little memory" {
    start named_threads syscall-0
    target=$PID
    start mock_endpoint 9180 file scrape
    while IFS='|' read -r says command; do
        bash -c "$command" >scrape
        exits 0 prlimit --as=500000000 --cpu=10 shardmap -p "$target" --long --metrics 127.0.0.1:9180
        [[ ${#stderr_lines[@]} == 1 && $stderr == *"$says"* ]]
    done <<'END'
longer than the limit|head -c 9M /dev/zero | tr '\0' a
more than 64 labels|echo "a_reactor_utilization{$(seq -s , -f 'l%g=""' 99)} 1"
250000 series|seq -f 'a_reactor_utilization{shard="%.0f"} 1' 300000
65536 names|seq -f 'a_scheduler_runtime_ms{shard="0",group="%.0f"} 1' 99999
END
}
