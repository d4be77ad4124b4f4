#!/usr/bin/env bats

load ../common
load live

# bats test_tags=basic
@test "256 threads named as Seastar names them map as taskset sees them" {
    cpus=("$CPU0" "$CPU1")
    names=("syscall-0")
    for shard in {255..1}; do
        names+=("reactor-$shard@${cpus[shard % 2]}" "syscall-$shard")
    done
    start named_threads "${names[@]}"
    for task in "/proc/$PID/task/"*; do
        name=$(<"$task/comm")
        [[ $name != named_threads ]] || name=reactor-0
        [[ $name != reactor-* ]] || echo "shard: ${name#reactor-}, cpu:$(taskset -cp "${task##*/}" | cut -d: -f2)"
    done | sort -k2n >expected
    exits 0 shardmap -n named_threads
    [[ ${#lines[@]} == 256 ]]
    diff expected - <<<"$output"
}

@test "--long shows the application's gauge" {
    start_demo --load 1:work=100
    has_risen() { curl -s --noproxy '*' 127.0.0.1:9280/metrics | grep -E '^demo_utilization_percent.*"1". (9[0-9]|100)' >/dev/null; }
    eventually has_risen
    exits 0 shardmap --long
    [[ ${lines[0]} == "SHARD "*" UTIL" && ${lines[1]} == *" 0.0" && ${lines[2]} =~ \ (9[0-9]|100)\.[0-9]$ ]]
}
