#!/usr/bin/env bats
# Placement incidents, each as a saved tree with its right answer.

load ../common
load tree

TWO_SOCKETS=32em64t-2n8c2t-pci-normalio

# audit STATUS [OPTION]...
audit() {
    exits "$1" shardcheck --sysroot "$ROOT" --json "${@:2}"
}

on_machine() {
    needs_corpus
    cp "$SHARDKIT_CORPUS/hwloc/$1.xml" "$ROOT/topology.xml"
}

online() {
    put sys/devices/system/cpu/online "$1"
}

@test "pinned shards with their helpers pass, and what could not be checked is said" {
    add_seastar 100 scylla "0 2 4 6" --smp 4 --cpuset=0-7
    add_thread 100 150 scylla 0-7
    add_activity 100 103 syscall-1 2 60
    online 0-7
    audit 0
    holds '.findings == [] and (.passed | contains(["unpinned", "shared-cpu", "cpuset-mismatch", "intruder"]))'
    holds '[.skipped[].id] | contains(["smt-sibling", "quota"])'
    exits 0 shardcheck --sysroot "$ROOT"
    [[ ${lines[0]} == "scylla (pid 100): 4 shards on CPUs 0,2,4,6" && $output == *"Passed: unpinned"*"Not checked: "* ]]
}

@test "two instances on the same CPUs are one finding with both PIDs, whichever is audited" {
    add_seastar 100 scylla "0 1"
    add_seastar 200 redpanda "0 1"
    online 0-3
    audit 1
    holds '[.findings[] | [.id, .pid, .evidence.other_pid, .evidence.cpus]] == [["shared-cpu", 200, 100, "0-1"]]'
    holds '.findings[0].advice | startswith("taskset -cp 2 200; taskset -cp 2 201; taskset -cp 3 202; taskset -cp 3 203 ")'
    audit 1 -p 100
    holds '[.findings[] | [.id, .pid, .evidence.other_pid]] == [["shared-cpu", 100, 200]]'
    online 0-1
    audit 1
    holds '.findings[0].advice | contains("none to spare")'
}

@test "a widened mask is unpinned, and goes back to where its helper is; if asked for, it is a note" {
    add_seastar 100 scylla "0 5"
    add_thread 100 102 reactor-1 0-7
    audit 1
    holds '[.findings[] | [.id, .shard, .advice]] == [["unpinned", 1, "taskset -cp 5 102"]]'
    audit 0 -s 0
    for flag in --overprovisioned "--thread-affinity 0" --thread-affinity=false; do
        # shellcheck disable=SC2086 # one or two words
        add_seastar 100 scylla "0-7 0-7" $flag
        audit 0
        holds '[.findings[] | [.id, .severity]] == [["unpinned", "note"]]'
    done
    add_seastar 100 scylla "0-7 0-7" --thread-affinity 1
    audit 1
}

@test "all advice for one shard agrees, and stays within its configured CPUs" {
    add_seastar 100 scylla "4 4" --cpuset 4-5
    online 0-7
    audit 1
    holds '.findings[0].advice | startswith("taskset -cp 5 102")'
    add_seastar 100 scylla "4 0-7" --cpuset 4-6
    audit 1 --expect 0=4,1=6
    holds '(.findings | length) == 3 and all(.findings[]; .advice == "taskset -cp 6 102")'
}

@test "--expect takes taskset's lists and masks, and exact maps" {
    add_seastar 100 scylla "16 80 4094"
    for good in 0-4095:2 "16, 80,4094" 0=16,1=80,2=4094 "0x4$(printf '0%.0s' {1..1002})100000000000000010000"; do
        audit 0 --expect "$good"
        holds '.passed | index("unexpected-affinity")'
    done
    audit 1 --expect-mask 00000000,ffff0000,00000000,ffff0000
    holds '[.findings[] | [.id, .shard]] == [["unexpected-affinity", 2]] and (.findings[0].message | contains("within 16-31,80-95"))'
    audit 1 --expect 0=16,1=81,3=7
    holds '[.findings[].shard] == [1, 2, 3] and (.findings[0].advice | startswith("taskset -cp 81 102"))'
    add_seastar 100 scylla "2 2 2-3"
    audit 1 --expect 2-9
    holds '[.findings[] | select(.id == "unexpected-affinity").shard] == [1, 2]'
}

@test "a bad list is refused by its bad part" {
    refuses "'7-3' in the list" shardcheck --expect 0,7-3
    refuses "'ff' in the list" shardcheck --expect ff
    refuses "'0xfg' in the mask" shardcheck --expect 0xfg
    refuses "'123456789' in the mask" shardcheck --expect-mask 1,123456789
    refuses "'1=' in the map" shardcheck --expect 0=2,1=
    refuses "a second time" shardcheck --expect 0=2,0=3
    refuses "has no CPU" shardcheck --expect-mask 0
    add_process 300 bash 0
    refuses "is not a reactor" shardcheck --sysroot "$ROOT" -p 300
    refuses "no reactor is running" shardcheck --sysroot "$ROOT"
}

# bats test_tags=heavy
@test "seeded lists and masks agree with hwloc-calc" {
    lstopo-no-graphics -i "pu:4200" "$BATS_TEST_TMPDIR/big.xml"
    RANDOM=7
    for _ in {1..12}; do
        list='' units=()
        for _ in 1 2 3; do
            first=$((RANDOM % 4100)) length=$((RANDOM % 70)) stride=$((1 + RANDOM % 4))
            list=$list,$first-$((first + length)):$stride
            mapfile -t -O "${#units[@]}" units < <(seq -f pu:%g "$first" "$stride" $((first + length)))
        done
        calc() { hwloc-calc -i "$BATS_TEST_TMPDIR/big.xml" "$@" "${units[@]}"; }
        add_seastar 100 scylla "$(calc --intersect pu)"
        audit 0 --show
        holds ".threads[0].mask == \"$(calc --taskset | cut -c3-)\""
        cpus=$(jq -r '.threads[0].cpus' <<<"$output")
        for form in "--expect=${list#,}" "--expect=$(calc --taskset)" "--expect-mask=$(calc)"; do
            audit 1 "$form"
            holds "finding(\"unexpected-affinity\").message | endswith(\" within $cpus.\")"
        done
    done
}

@test "the command line is held against what is so" {
    add_seastar 100 scylla "0 5" --cpuset 0-1 -c3
    audit 1
    holds '[.findings[] | .id] == ["cpuset-mismatch", "cpuset-mismatch"] and .findings[0].evidence.configured_shards == 3'
    holds '.findings[1].advice | startswith("taskset -cp 1 102")'
}

@test "cpuset.conf is read as people save it" {
    add_seastar 100 scylla "2 3"
    while IFS='|' read -r status text; do
        put etc/scylla.d/cpuset.conf "$(printf '%b' "$text")"
        audit "$status"
        ((status == 0)) || holds '[.findings[] | [.id, (.message | contains("cpuset.conf"))]] == [["cpuset-mismatch", true]]'
    done <<'END'
0|# CPUSET="--cpuset 0 --smp 1"
0|CPUSET="--cpuset 2-3 --smp 2 "\r\n
0|\xef\xbb\xbf  export CPUSET = '--cpuset=2,3'  # was 0-1
0|CPUSET="--cpuset 0-1"\nCPUSET="--cpuset '2-3'"\nOTHER_CPUSET="--cpuset 9"
1|\xef\xbb\xbfCPUSET='--cpuset 4-5 '\r\n
1|\tCPUSET="  --cpuset   2-7"
1|CPUSET="--smp 2 \\\n  --cpuset 4-5"
1|CPUSET="--cpuset 4-5"\nCPUSET="$CPUSET --smp 2"
1|CPUSET="--cpuset\xc2\xa04-5"
1|CPUSET="4-5"
1|CPUSET=--smp 4
1|CPUSET="--cpuset 2-"
END
}

@test "the cgroup's cpuset and quota, and isolated CPUs, are held against the shards" {
    add_seastar 100 scylla "2 3" --cpuset 2-5
    online 0-7
    put proc/100/cgroup 0::/pod/app
    put sys/fs/cgroup/pod/app/cpu.max "200000 100000"
    put sys/fs/cgroup/pod/cpuset.cpus.effective 2-5
    put sys/devices/system/cpu/isolated 2-5
    put sys/devices/system/cpu/nohz_full "(null)"
    audit 0
    holds '.findings == [] and (.passed | index("quota"))'
    put sys/fs/cgroup/pod/cpu.max "150000 100000"
    put sys/fs/cgroup/pod/cpuset.cpus.effective 2-3
    put sys/devices/system/cpu/nohz_full 3-7
    audit 1
    holds 'finding("quota") | .evidence.quota_cpus == 1.5 and (.advice | startswith("echo max > /sys/fs/cgroup/pod/cpu.max "))'
    holds '[.findings[] | select(.id == "cpuset-mismatch").message] | (.[0] | contains("cgroup allows only 2-3")) and (.[1] | contains("nohz_full=3-7"))'
}

@test "a task that really ran on a shard's CPU is an intruder, and one that only could is not" {
    add_seastar 100 scylla "1 2"
    add_process 300 $'tar (x)\n]' 0-3
    add_process 400 idle 1
    add_activity 300 300 $'tar (x)\n]' 2 45
    add_activity 400 400 idle 1 1
    online 0-3
    audit 1
    holds '[.findings[] | [.id, .shard, .evidence.intruder, .evidence.intruder_pid, .advice]] == [["intruder", 1, "tar (x)\n]", 300, "taskset -cp 0,3 300"]]'
}

@test "shards on siblings are a finding only while there are cores for all" {
    on_machine "$TWO_SOCKETS"
    add_seastar 100 scylla "0 16"
    audit 1
    holds '[.findings[] | [.id, .shard]] == [["smt-sibling", 1]] and (.findings[0].advice | startswith("taskset -cp 1 102"))'
    add_seastar 100 scylla "$(echo {0..31})"
    audit 0
    rm -r "$ROOT/proc/100"
    add_seastar 100 scylla "$(echo {1..15} {17..31})"
    audit 0
    holds '.findings == []'
}

@test "shards on slower cores of a hybrid CPU are a note" {
    on_machine Intel-RaptorLake-Corei7-1370P
    add_seastar 100 scylla "0 2 12 13"
    audit 0
    holds '[.findings[] | [.id, .evidence.cpus]] == [["host-setting", "12-13"]]'
}

# Makes a window from the 104-CPU table, in which IRQ 269 fired 5,000 times on CPU 2.
use_large_table() {
    needs_corpus
    mkdir -p "$ROOT/earlier/proc"
    cp "$SHARDKIT_CORPUS/proc/dell-2numa/interrupts" "$ROOT/earlier/proc"
    awk '$1 == "269:" { $4 += 5000; $NF = "  " $NF } { print }' "$ROOT/earlier/proc/interrupts" >"$ROOT/proc/interrupts"
    put shardkit/window_ns 1000000000
}

@test "interrupts count by their rate and where they are routed now, not by their totals" {
    use_large_table
    online 0-103
    add_seastar 100 scylla "2 4 6"
    audit 1
    holds '[.findings[] | [.id, .shard, .evidence.irq, .evidence.per_second]] == [["irq-on-shard", 0, 269, 5000]]'
    holds '.findings[0] | (.advice | startswith("echo 0-1,3,5,7-103 > /proc/irq/269/smp_affinity_list")) and .evidence.device == "mlx5_comp1@pci:0000:19:00.0"'
    lstopo-no-graphics -i "pack:2 numa:1 core:26 pu:2" "$ROOT/topology.xml"
    exits 0 shardmap --sysroot "$ROOT" --tree
    [[ $output == "package 0"$'\n'"  node 0"$'\n'* && $output == *"cpu 2: shard 0, IRQ 269 mlx5_comp1@pci:0000:19:00.0 5000/s   cpu 3: -"* ]]
    put proc/irq/269/effective_affinity_list 40
    audit 0
}

@test "on four CPUs, interrupts on shards are as the tuners intend" {
    use_large_table
    online 0-3
    add_seastar 100 scylla "0 1 2 3"
    audit 0
    holds '.passed | index("irq-on-shard")'
}

@test "a shard whose heap is on another node is found, or else the process's share" {
    on_machine "$TWO_SOCKETS"
    add_seastar 100 scylla "1 9"
    put shardkit/pages/100 $'0 0 1000\n1 0 900\n1 1 100'
    audit 1
    holds '[.findings[] | [.id, .shard, .evidence.remote, .evidence.memory_node]] == [["remote-memory", 1, 90, 0]]'
    put shardkit/pages/100 $'0 0 1000\n1 1 1000'
    audit 0
    put shardkit/pages/100 '1 0 9'
    audit 0
    holds 'any(.skipped[]; .id == "remote-memory" and (.reason | test("too few")))'
    add_seastar 100 scylla "1 2"
    put shardkit/pages/100 $'all 0 400\nall 1 600'
    audit 1
    holds '[.findings[] | [.shard, .advice]] == [[null, "migratepages 100 all 0"]]'
}

@test "a slow clock source is a warning, and ARM's own is not" {
    add_seastar 100 scylla "0"
    clock=sys/devices/system/clocksource/clocksource0
    for source in hpet xen; do
        put $clock/current_clocksource $source
        put $clock/available_clocksource "$source tsc acpi_pm "
        audit 1
        holds '.findings[0] | .id == "host-setting" and (.advice | startswith("echo tsc > "))'
    done
    put $clock/current_clocksource arch_sys_counter
    audit 0
    holds '.findings == [] and (.passed | index("host-setting"))'
}

@test "NUMA balancing matters with several nodes only; governor, swap and huge pages are notes" {
    on_machine Intel-RaptorLake-Corei7-1370P
    add_seastar 100 scylla "0"
    put proc/sys/kernel/numa_balancing 1
    audit 0 --fail-on note
    cp -f "$SHARDKIT_CORPUS/hwloc/$TWO_SOCKETS.xml" "$ROOT/topology.xml"
    put sys/devices/system/cpu/cpu0/cpufreq/scaling_governor powersave
    put proc/swaps $'Filename Type Size Used Priority\n/dev/sda2 partition 100 0 -2'
    put sys/kernel/mm/transparent_hugepage/enabled "always madvise [never]"
    put shardkit/may_sample 0
    audit 0
    holds '[.findings[].evidence.setting] == ["governor", "numa_balancing", "swap", "transparent_hugepage", "sampling"]'
}

@test "a CPU without a node, and CPU 0 offline, are no trouble" {
    on_machine offline-cpu0-node0
    add_seastar 100 scylla "4 5"
    audit 0
    exits 0 shardmap --sysroot "$ROOT" --tree
    [[ $output == *"no node"*"cpu 4: shard 0"*"node 1"*"cpu 5: shard 1"* ]]
}

@test "two threads whose names are alike are two rows" {
    add_process 300 app 0-1
    add_thread 300 301 "worker (io) pool" 2
    add_thread 300 302 "worker (io) pool" 3
    exits 0 shardcheck --sysroot "$ROOT" -p 300 --show
    [[ ${#lines[@]} == 4 && ${lines[1]} == *" 0,1    3" && ${lines[3]} == *"302 worker (io) pool"*" 3    8" ]]
}

@test "the stored snapshot of format 1 gives the findings that it gave when it was taken" {
    exits 1 shardcheck --sysroot "$TOP/tests/data/snapshot-1" --json
    [[ $(jq -c '[.findings[] | [.id, .pid, .shard, .evidence]], .passed' <<<"$output") == "$(<"$TOP/tests/data/snapshot-1.expected")" ]]
    put shardkit/format 2
    add_seastar 100 scylla "0"
    refuses "newer format" shardcheck --sysroot "$ROOT"
}

@test "the limits of our own container are not the target's" {
    add_seastar 100 scylla "0 1"
    online 0-3
    put proc/100/cgroup 3:cpu:/pod/db
    put sys/fs/cgroup/cpu/cpu.cfs_quota_us 50000
    put sys/fs/cgroup/cpu/cpu.cfs_period_us 100000
    put proc/self/mountinfo "30 25 0:26 /pod/debug /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu"
    audit 0
    holds 'any(.skipped[]; .id == "quota")'
    put proc/self/mountinfo "30 25 0:26 /pod/db /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu"
    audit 1
    holds 'finding("quota").evidence.quota_cpus == 0.5'
}

@test "one cause on many shards is one entry" {
    add_seastar 100 scylla "0 1 2 3"
    online 0-7
    exits 1 shardcheck --sysroot "$ROOT" --expect 4-7
    [[ $(grep -c unexpected-affinity <<<"$output") == 1 && $output == *"on shards 0-3"* ]]
    exits 1 shardcheck --sysroot "$ROOT" --expect 4-7 --all
    [[ $(grep -c unexpected-affinity <<<"$output") == 4 ]]
}
