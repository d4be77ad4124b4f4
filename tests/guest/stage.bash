# Runs inside the guest. It leaves each command's output in a file, for node.bats to judge.

start() {
    rm -f started
    "$@" >started 2>&1 &
    PID=$!
    until grep -qs ready started; do sleep 0.1; done
}

stop() {
    kill -9 "$PID"
    wait "$PID"
}

# Both of these are slow under emulation, and far slower once the shards are busy: reading the libraries for the first
# time, and listing the kernel's names. The one run that needs those names gets them from BPF.
shardprof --version
mount --bind /dev/null /proc/kallsyms

start sharddemo --shards 8 --sleep --load 0:upkeep=100,1:upkeep=100,2:upkeep=100,3:upkeep=100,6:work=90
shardmap --json >map.json
# Emulated CPUs take turns on the real ones, so any shard may stall, and --pegged would rightly take that one.
shardprof --pegged -d 3 -F 97 --stalls off --json >pegged.json
stop

# Loading BPF takes long under emulation, so the runs that are not about it go without.
start sharddemo --shards 8 --sleep --load 4:work=80,5:work=80,6:work=80,7:work=80
shardprof --no-bpf -d 2 -F 19 --json >node.json
stop

start sharddemo --shards 2 --sleep --load 1:block=300
shardprof -d 2.5 -F 19 --stalls 100 --json >bpf.json
stop

# With large stacks, few of the pages that are looked at would be in memory.
start prlimit --stack=262144 hwloc-bind --membind node:0 -- sharddemo --shards 2 --cpuset 4,6 --sleep
shardcheck --json >memory.json
stop

start sharddemo --shards 1 --cpuset 7
shardstat --json 0.5 6 >tickless.json
stop

echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/db
echo "100000 100000" >/sys/fs/cgroup/db/cpu.max
start sh -c 'echo 0 >/sys/fs/cgroup/db/cgroup.procs && exec sharddemo --shards 8 --port 0'
shardprof --no-bpf -d 2 -F 19 -o quota.json >quota.txt
stop

# A pod as Kubernetes makes it: its limits are its one container's, and each container mounts its own cgroup alone.
pod=/sys/fs/cgroup/pod
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p "$pod"/{app,debug}
echo "+cpu +memory" >"$pod/cgroup.subtree_control"
cat >container <<'END'
echo $$ >"/sys/fs/cgroup/pod/$1/cgroup.procs"
shift
exec unshare --cgroup --mount sh -c 'umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec "$@"' - "$@"
END
start bash container app sharddemo --shards 1 --port 0
echo "20000 100000" >"$pod/app/cpu.max"
bash container debug shardprof --no-bpf -d 2 -F 19 --json >pod-quota.json
echo $(($(<"$pod/app/memory.current") + (8 << 20))) >"$pod/app/memory.max"
bash container debug shardprof -d 1 -F 19 >pod-memory.txt 2>&1
stop
