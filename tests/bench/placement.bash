# An audit of a saved 384-CPU machine with a shard on each, and a map of 512 threads beside a loop over taskset.

ROOT=$WORK/root
if [[ ! -d $ROOT ]]; then
    # shellcheck source=tests/cli/tree.bash
    . "$HERE/../cli/tree.bash"
    add_seastar 1000 scylla "$(echo {0..383})"
    lstopo-no-graphics -i "pack:24 numa:1 l3:1 l2:8 l1:1 core:1 pu:2" "$ROOT/topology.xml"
    awk 'BEGIN { for (cpu = 0; cpu < 384; cpu++) printf " CPU%d", cpu
        for (irq = 0; irq < 1000; irq++) { printf "\n%d:", irq; for (cpu = 0; cpu < 384; cpu++) printf " %10d", (cpu == irq % 384) * 1000; printf "  PCI-MSI  eth%d", irq } }' >"$ROOT/proc/interrupts"
    mkdir "$ROOT/earlier"
    cp -r "$ROOT/proc" "$ROOT/earlier"
    put shardkit/window_ns 500000000
fi
measure shardcheck --sysroot "$ROOT"
grep -q "384 shards" out
note "shardcheck on 384 CPUs and shards: CPU seconds" "under 0.3" "$CPU"

start named_threads syscall-0 reactor-{1..255} syscall-{1..255}
measure bash -c "for task in /proc/$PID/task/*; do taskset -cp \${task##*/}; done"
peer=$WALL
measure shardmap -p "$PID"
note "shardmap on 512 threads: time / a loop over taskset" "under 0.05" "$WALL / $peer"
stop
