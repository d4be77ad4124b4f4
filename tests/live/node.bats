#!/usr/bin/env bats
# A node as it is installed, and one with many shards.

load ../common
load live

first_screen() {
    fold -w 80 <<<"$output" | head -n 24
}

# bats test_tags=tolerant
@test "the first screen holds the answer at 256 shards" {
    start_demo --shards 256 --sleep --load 201:work=100
    exits 0 shardprof -d 2
    [[ $(first_screen) == *"pegged  shard 201 "*"SHARD"*" 201 "*"alike"* ]]
    exits 0 shardprof -d 1 --all
    (($(grep -cE '^ *[0-9]+ +[0-9]+ ' <<<"$output") == 256))
    exits 0 shardstat 1 1
    ((${#lines[@]} < 16))
    [[ $(first_screen) == *" shard-201 "* ]]
}

@test "the port comes from the settings file" {
    printf '%s\n' '[runtime]' 'format = 1' 'name = demo' 'extends = demo' '[endpoint]' "port_setting = $PWD/node.yaml node.admin.port" >node.ini
    printf 'node:\n  admin:\n    - {address: 127.0.0.1, port: 9333}\n' >node.yaml
    # Spelled so that the description's flag does not give it away.
    start_demo --shards 1 --por 9333
    exits 0 shardprof --runtime node.ini -d 0.5 --json
    holds '.metrics == "http://127.0.0.1:9333/metrics"'
    printf 'node: &loop [*loop, *loop]\n' >node.yaml
    exits 0 shardprof --runtime node.ini -d 0.5 --json
    holds '.metrics == null'
}

# bats test_tags=tolerant
@test "sockets that we may not see are denied, not absent" {
    share_with_user sharddemo shardmap
    start setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +sys_nice --ambient-caps +sys_nice "$SHARED/sharddemo" --sleep
    exits 0 as_user shardmap --long
    [[ $stderr == *"denied"*"run as root"* && $stderr != *"does not listen"* ]]
}

# bats test_tags=tolerant
@test "a listener that never accepts is a hang, with TLS and with a full backlog too" {
    start_demo --sleep --port 0
    local demo=$PID
    start mock_endpoint 9333 deaf
    for scheme in https http http; do
        exits 0 shardmap -p "$demo" --long --metrics "$scheme://127.0.0.1:9333"
        [[ $stderr == *"one stuck or blocked shard"* ]]
    done
}

# bats test_tags=tolerant
@test "a warning from Prometheus is passed on" {
    local series='{"metric":{"__name__":"scylla_reactor_utilization","instance":"a:1","shard":"0"},"value":[1,"20"]}'
    start mock_endpoint 9090 always '{"warnings":["a store is down"],"data":{"result":['"$series"']}}'
    exits 0 shardstat --prometheus 127.0.0.1:9090
    [[ $stderr == *"a store is down"* && $output == *"incomplete reply"* ]]
}
