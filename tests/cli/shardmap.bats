#!/usr/bin/env bats

load ../common
load tree

@test "the lines are seastar-cpu-map.sh's, by shard, with taskset's lists" {
    add_seastar 100 scylla "4 0-1 2-5,8 6 7 9 10 11 12 13 14"
    exits 0 shardmap --sysroot "$ROOT" -n scylla
    [[ ${lines[0]} == "shard: 0, cpu: 4" && ${lines[1]} == "shard: 1, cpu: 0,1" && ${lines[2]} == "shard: 2, cpu: 2-5,8" ]]
    [[ ${lines[10]} == "shard: 10, cpu: 14" && ${#lines[@]} == 11 ]]
    exits 0 shardmap --sysroot "$ROOT" -p 100 -s 3
    [[ $output == "shard: 3, cpu: 6" ]]
    exits 0 shardmap --sysroot "$ROOT" --cpus -s 0,3-4
    [[ $output == "4,6-7" ]]
}

@test "a second thread with the program's name, or with a shard's, is no shard" {
    add_seastar 100 scylla "0 2 4 6"
    add_thread 100 150 scylla 1
    add_thread 100 20 reactor-2 3 99999
    exits 0 shardmap --sysroot "$ROOT" --json
    holds '.processes[0] | .runtime == "scylla" and [.shards[] | [.tid, .cpus]] == [[100, "0"], [102, "2"], [104, "4"], [106, "6"]]'
}

@test "the affinity is the reactor's own, not its helper's, and leaves out CPUs that are offline" {
    add_seastar 100 app "0 1"
    add_thread 100 102 reactor-1 0-127
    put sys/devices/system/cpu/online 0-3
    exits 0 shardmap --sysroot "$ROOT" -s 1 --json
    holds '.processes[0] | .runtime == "seastar" and .shards[0].cpus == "0-3" and .shards[0].pinned == false'
}

@test "of several matches it maps the newest reactor and names the rest" {
    add_seastar 100 scylla "0"
    add_seastar 200 scylla "1"
    add_process 300 scylla 0-3 nodetool
    exits 0 shardmap --sysroot "$ROOT" -n scylla
    [[ $output == "shard: 0, cpu: 1" && $stderr == *"scylla (pid 100)"* && $stderr != *300* ]]
    exits 0 shardmap --sysroot "$ROOT" --all --json
    holds '[.processes[].pid] == [200, 100]'
}

@test "a name matches the executable and argv[0] too" {
    add_seastar 100 ceph-osd-crimso "0"
    ln -s "/usr/bin/ceph-osd-crimson (deleted)" "$ROOT/proc/100/exe"
    printf '/opt/osd\0' >"$ROOT/proc/100/cmdline"
    exits 0 shardmap --sysroot "$ROOT" -n ceph-osd-crimson
    exits 0 shardmap --sysroot "$ROOT" -n osd
    refuses "no process is named 'ceph'" shardmap --sysroot "$ROOT" -n ceph
}

@test "cores, siblings, packages and nodes come from the topology" {
    needs_corpus
    add_seastar 100 scylla "0 16 9 0,16 0-7 7-8"
    exits 0 shardmap --sysroot "$ROOT" --topology "$SHARDKIT_CORPUS/hwloc/32em64t-2n8c2t-pci-normalio.xml" --json
    holds '[.processes[0].shards[] | [.core, .siblings, .package, .node]] ==
        [[0, "0,16", 0, 0], [0, "0,16", 0, 0], [1, "9,25", 1, 1], [0, "0,16", 0, 0], [null, null, 0, 0], [null, null, null, null]]'
    exits 0 shardmap --sysroot "$ROOT" --topology "$SHARDKIT_CORPUS/hwloc/32em64t-2n8c2t-pci-normalio.xml" --long -s 2
    [[ $(xargs <<<"${lines[1]}") == "2 104 reactor-2 9 1 9,25 1 1 n/a" ]]
}

@test "every public topology agrees with hwloc-calc, CPUs without a node included" {
    needs_corpus
    for xml in "$SHARDKIT_CORPUS"/hwloc/*.xml; do
        calc() { hwloc-calc -i "$xml" --physical "$@"; }
        cpus=$(calc --intersect pu all | tr , '\n' | sort -n | sed -n '1p; 2p; 5p; $p')
        rm -rf "$ROOT/proc/100"
        add_seastar 100 scylla "$cpus"
        exits 0 shardmap --sysroot "$ROOT" --topology "$xml" --json
        for cpu in $cpus; do
            node=$(calc --intersect numanode "pu:$cpu")
            node=${node%%,*}
            holds ".processes[0].shards[] | select(.cpus == \"$cpu\") | [.core, .package, .node] ==
                [$(calc --intersect core "pu:$cpu"), $(calc --intersect package "pu:$cpu"), ${node:-null}]"
        done
    done
}

@test "a name from the target stays text" {
    add_seastar 100 $'ev\033[2J\n\xff)' "0"
    exits 0 shardmap --sysroot "$ROOT" --all --long
    [[ ${lines[0]} == 'process: ev\x1b[2J\x0a\xff), pid: 100' && $output != *$'\033'* ]]
    exits 0 shardmap --sysroot "$ROOT" --json
    holds '.processes[0].name == "ev\u001b[2J\n\\xff)"'
}

@test "bad input gets one line and status 2" {
    refuses "no reactor is running" shardmap --sysroot "$ROOT"
    add_seastar 100 scylla "0 1"
    add_process 300 bash 0
    refuses "no shard 7; choose from 0-1" shardmap --sysroot "$ROOT" -s 7
    refuses "'x' in the list" shardmap --sysroot "$ROOT" -s 0,x
    refuses "no process 999" shardmap --sysroot "$ROOT" -p 999
    refuses "bash (pid 300) is not a reactor" shardmap --sysroot "$ROOT" -n bash
    refuses "--pid takes a whole number" shardmap -p abc
    refuses "not both" shardmap -p 1 -n scylla
    refuses "--frob is not an option" shardmap --frob
    refuses "--name needs a value" shardmap -n
    refuses "neither a runtime nor a file" shardmap --runtime nope
    refuses "--sysroot needs a directory" shardmap --sysroot "$ROOT/absent"
    refuses "not an hwloc topology" shardmap --sysroot "$ROOT" --topology "$ROOT/proc/100/comm"
    refuses "cannot write the output" sh -c "shardmap --sysroot '$ROOT' >/dev/full"
}
