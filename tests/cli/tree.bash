# Writes a /proc tree under $ROOT, for --sysroot.

setup() {
    ROOT=$BATS_TEST_TMPDIR/root
    mkdir -p "$ROOT/proc"
}

# put PATH TEXT
put() {
    mkdir -p "$(dirname "$ROOT/$1")"
    printf '%s\n' "$2" >"$ROOT/$1"
}

# add_thread PID TID NAME CPUS [START_TICKS]
add_thread() {
    local task=$ROOT/proc/$1/task/$2
    mkdir -p "$task"
    printf '%s\n' "$3" >"$task/comm"
    printf 'Name:\tx\nTgid:\t%s\nCpus_allowed_list:\t%s\n' "$1" "$4" >"$task/status"
    printf '%s (%s) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 2 0 %s 0 0\n' "$2" "$3" "${5:-$2}" >"$task/stat"
}

# add_process PID NAME CPUS [ARGUMENT]...
add_process() {
    add_thread "$1" "$1" "$2" "$3"
    cp "$ROOT/proc/$1/task/$1/"{comm,status,stat} "$ROOT/proc/$1"
    printf '%s\0' "/usr/bin/$2" "${@:4}" >"$ROOT/proc/$1/cmdline"
}

# A Seastar program with a shard on each list of CPUs: add_seastar PID NAME "CPUS..." [ARGUMENT]...
# Shard N is thread PID + 2N, and its helper is the next.
add_seastar() {
    local shard=0 cpus
    for cpus in $3; do
        if ((shard == 0)); then
            add_process "$1" "$2" "$cpus" "${@:4}"
        else
            add_thread "$1" $(($1 + 2 * shard)) "reactor-$shard" "$cpus"
        fi
        add_thread "$1" $(($1 + 2 * shard + 1)) "syscall-$shard" "$cpus"
        shard=$((shard + 1))
    done
}

# A window of one second, in which a task ran on a CPU: add_activity PID TID NAME CPU PERCENT [STATE]
add_activity() {
    local zeros="0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0"
    put shardkit/window_ns 1000000000
    put "earlier/proc/$1/task/$2/stat" "$2 ($3) ${6:-S} 1 1 1 0 -1 0 0 0 0 0 500 0 0 0 20 0 2 0 $2 $zeros $4"
    put "proc/$1/task/$2/stat" "$2 ($3) ${6:-S} 1 1 1 0 -1 0 0 0 0 0 $((500 + $5)) 0 0 0 20 0 2 0 $2 $zeros $4"
}
