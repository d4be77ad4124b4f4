#!/usr/bin/env bats
# What the sockets tell of a TCP server that has no description.
# bats file_tags=tolerant

load ../common
load live

start_server() {
    start tcp_peer "$1" 7070
    SERVER=$PID
}

@test "a server that answers has its connections counted, and no finding on them" {
    start_server serve
    start tcp_peer ask 7070 30
    exits 0 shardprof -p "$SERVER" -d 3 --json
    holds ".connections | .count == $(ss -Htn state established 'sport = :7070' | wc -l) and .count == 30 and .lost_percent == 0"
    holds 'warnings == [] and (["slow-client", "network"] - .passed == [])'
    output=$(jq '{ connections }' <<<"$output") has_pinned_fields shardprof-sockets
}

@test "a server that reads nothing fails its clients, and the one beside it does not" {
    start tcp_peer serve 7071
    healthy=$PID
    start tcp_peer ask 7071 2
    start_server frozen
    start tcp_peer ask 7070 5
    all_have_asked() { [[ $(ss -Htn state established 'sport = :7070' | grep -c '^[1-9]') == 5 ]]; }
    eventually all_have_asked
    exits 0 shardprof -p "$SERVER" -d 3 --json -o run.shardprof
    holds '.findings[0] | .id == "failing-requests" and .severity == "critical" and .evidence.unread_connections == 5'
    live=$output
    exits 0 shardprof report run.shardprof --json
    [[ $output == "$live" ]]
    exits 0 shardprof -p "$healthy" -d 3 --json
    holds 'warnings == [] and .connections.count == 2'
}

@test "a client that takes no replies is named, from outside the server's network namespace" {
    start unshare --net sh -c 'ip link set lo up && exec tcp_peer serve 7070'
    server=$PID
    start nsenter --net --target "$server" tcp_peer ask 7070 3
    start nsenter --net --target "$server" tcp_peer greedy 7070 1
    held_back() { nsenter --net --target "$server" ss -Htn 'sport = :7070' | awk '$3 > 100000 { print $5 }' | grep . >peer; }
    eventually held_back
    exits 0 shardprof -p "$server" -d 3 --json
    holds "warnings == [\"slow-client\"] and (finding(\"slow-client\") | .evidence.peer == \"$(<peer)\" and (.advice | endswith(\"ss -K dst $(<peer)\")))"
}

@test "a client that drops replies for lack of buffer is a slow client" {
    start_server serve
    start tcp_peer short 7070 1
    backs_off() { ss -Htnoi 'sport = :7070' | grep -q backoff; }
    eventually backs_off
    exits 0 shardprof -p "$SERVER" -d 3 --json
    holds 'finding("slow-client") | .severity == "warning" and (.evidence.peer | startswith("127.0.0.2:"))'
}

@test "a listener that overflows is named by its port" {
    start_server full
    spawn sh -c 'while :; do timeout 0.3 tcp_peer hold 7070 20; done'
    exits 0 shardprof -p "$SERVER" -d 2 --json
    holds 'finding("network") | .severity == "warning" and (.evidence | .cause == "listen-overflow" and .port == "7070" and .backlog == 2)'
}

@test "replies that a link drops are a network finding, with the peer" {
    start unshare --net sh -c 'ip link set lo up && tc qdisc add dev lo root tbf rate 4mbit burst 4kb limit 4kb && exec tcp_peer serve 7070'
    server=$PID
    start nsenter --net --target "$server" tcp_peer ask 7070 20
    exits 0 shardprof -p "$server" -d 3 --json
    holds 'finding("network") | .severity == "warning" and .evidence.cause == "retransmits" and .evidence.peer == "127.0.0.2"'
}
