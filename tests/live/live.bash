# Starts and stops what live tests look at. tests/run gives each file its own PID and network namespaces.

PATH=$PATH:/usr/sbin

# Prints, in ticks, the CPU time of all that is outside our PID namespace, with what the hypervisor took.
foreign_ticks() {
    cat /proc/stat /proc/[0-9]*/stat 2>/dev/null | awk '$1 == "cpu" { ticks += $2 + $3 + $4 + $9 }
        /^[0-9]+ \(/ { sub(/.*\) /, ""); ticks -= $12 + $13 + $14 + $15 } END { print ticks }'
}

steal_ticks() {
    awk '$1 == "cpu" { print $9 }' /proc/stat
}

# Another program's burst on our CPUs is real starvation, and is rightly reported. So a failed test runs once more if,
# and only if, others took a tenth of a CPU during it, or the hypervisor took the 50 ms that make a stall a warning.
retry_if_disturbed() {
    local taken=$(($(foreign_ticks) - FOREIGN_TICKS)) lasted=$(((${EPOCHREALTIME/[.,]/} - BEGAN_US) / 10000))
    # These run beside other work on purpose, so it is no excuse.
    [[ ${PART:-} != tolerant ]] || taken=0
    [[ -z ${BATS_TEST_COMPLETED:-} ]] && (((taken >= 10 && taken * 10 >= lasted) || $(steal_ticks) - STEAL_TICKS >= 5)) || return 0
    echo "# disturbed: others took $taken ticks of CPU time within $lasted" >&3
    export BATS_TEST_RETRIES=1
}

setup() {
    [[ -z ${SHARDKIT_NO_LIVE:-} ]] || skip "$SHARDKIT_NO_LIVE"
    [[ -n ${SHARDKIT_ISOLATED:-} ]] || skip "run it through tests/run, which isolates it"
    (($(nproc) >= 2)) || skip "it needs two CPUs"
    ip link set lo up
    cd "$BATS_TEST_TMPDIR" || return
    STARTED=()
    # The first two CPUs that we may use.
    read -r CPU0 CPU1 _ < <(hwloc-calc --physical-output --intersect pu "$(hwloc-bind --get)" | tr , '\n' | sort -n | xargs)
    export CPU0 CPU1
    FOREIGN_TICKS=$(foreign_ticks) STEAL_TICKS=$(steal_ticks) BEGAN_US=${EPOCHREALTIME/[.,]/}
}

teardown() {
    stop_all
    [[ -z ${MOUNTED:-} ]] || umount --lazy "$MOUNTED"
    [[ -z ${SHARED:-} ]] || rm -rf "$SHARED"
    [[ -z ${CGROUP:-} ]] || eventually find "$CGROUP" -depth -type d -delete
    [[ -z ${BEGAN_US:-} ]] || retry_if_disturbed
}

stop_all() {
    for pid in "${STARTED[@]}"; do
        kill -9 "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    STARTED=()
}

# Runs a command in the background, and sets PID and LOG.
spawn() {
    LOG=$(mktemp -p "$BATS_TEST_TMPDIR")
    "$@" >"$LOG" 2>&1 3>&- &
    PID=$!
    STARTED+=("$PID")
}

# Waits for a command to succeed, and tries it every EVERY seconds. The limit only ends a test that has failed.
eventually() {
    local limit=$((SECONDS + 40))
    until "$@"; do
        ((SECONDS < limit)) || return
        sleep "${EVERY:-0.05}"
    done
}

# Calls a function once for each argument, all at the same time. Each call must succeed: side_by_side FUNCTION ARGUMENT...
side_by_side() {
    local calls=() argument call
    for argument in "${@:2}"; do
        "$1" "$argument" 3>&- &
        calls+=("$!")
    done
    for call in "${calls[@]}"; do wait "$call"; done
}

# Like spawn, for a program that prints "ready".
start() {
    spawn "$@"
    eventually grep -q ready "$LOG"
}

start_demo() {
    start sharddemo --cpuset "$CPU0,$CPU1" "$@"
}

# Makes `as_user PROGRAM` work for these programs, which an ordinary user may not be able to reach where they are.
share_with_user() {
    SHARED=$(mktemp -d -p /tmp)
    chmod 755 "$SHARED"
    for program in "$@"; do
        cp "$(command -v "$program")" "$SHARED"
    done
    AS_USER=(setpriv --reuid 65534 --regid 65534 --clear-groups env "PATH=$SHARED:/usr/bin:/bin")
}

as_user() {
    "${AS_USER[@]}" "$@"
}

needs() {
    for program in "$@"; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}

needs_user_sampling() {
    (($(</proc/sys/kernel/perf_event_paranoid) == 2)) || skip "it needs kernel.perf_event_paranoid at its usual 2"
}

# Every profiled shard's ledger sums to 100, and its samples agree with the application's counter. That does not see
# the wait for a CPU after a sleep.
ledger_is_sound() {
    holds 'any(.shards[]; .time) and all(.shards[] | select(.time); .load as $load | (5 + .time.waiting / 2) as $slack |
        .load_source == "counter" and (.sampled_load | near($load; $slack)) and .time.unknown < 2 and ([.time[]] | add | near(100; 0.1)))'
}

# Makes the cgroup $CGROUP with a quota of half a CPU, and $CGROUP/inner without one.
make_cgroup() {
    local root=/sys/fs/cgroup/cpu
    [[ -e $root/cpu.cfs_quota_us ]] || root=/sys/fs/cgroup
    CGROUP=$(mktemp -d "$root/shardkit-test.XXXXXX") || skip "it cannot make a cgroup"
    mkdir "$CGROUP/inner"
    if [[ -e $CGROUP/cpu.max ]]; then
        echo "50000 100000" >"$CGROUP/cpu.max"
    elif [[ -e $CGROUP/cpu.cfs_quota_us ]]; then
        echo 50000 >"$CGROUP/cpu.cfs_quota_us"
    else
        skip "the cpu controller is not enabled for new cgroups"
    fi
}

has_second_file() {
    compgen -G "$1/00000002-*.shardprof" >/dev/null
}

# The filter gets a list, with the report of each file in a recorder's folder: holds_for_files FOLDER FILTER
holds_for_files() {
    output=$(for file in "$1"/*; do shardprof report "$file" --json; done | jq -s .)
    holds "$2"
}
