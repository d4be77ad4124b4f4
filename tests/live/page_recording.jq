# Writes a recording whose every figure is known: jq -nc -f THIS --argjson shards N --argjson seconds N --argjson quota BOOL
# It starts at 2026-03-04 03:12:00 UTC. Each shard serves for 20% of its time on a CPU and polls for the rest, but:
#
#   shard 5 stalls in rebuild_index, at 2 s for 200 ms and at 6 s for 400 ms
#   shard 3 is blocked in fsync under flush_log, at 4 s for 500 ms
#   shard 6 is blocked in nanosleep under take_nap for 30% of the second from 1 s, too briefly each time for a stall
#   shard 2 waits for its CPU for half of the second from 8 s; with $quota, that is why

def origin_ns: 1000000000;
def names: ["", "main", "loop", "run_task", "serve", "rebuild_index", "flush_log", "take_nap"];
def stack: {poll: 0, serve: 1, rebuild_index: 2, flush_log: 3, take_nap: 4}[.];
def stalls: [{thread: 5, at: 2000, ms: 200, state: "ran", stack: ("rebuild_index" | stack)},
             {thread: 3, at: 4000, ms: 500, state: "slept", stack: ("flush_log" | stack), call: "fsync"},
             {thread: 5, at: 6000, ms: 400, state: "ran", stack: ("rebuild_index" | stack)}];
def sleeps: [{thread: 6, at: 1000, ms: 1000, count: 30, stack: ("take_nap" | stack), call: "nanosleep"},
             {thread: 3, at: 4000, ms: 1000, count: 50, stack: ("flush_log" | stack), call: "fsync"}];

# These count a shard's milliseconds up to a whole second.
def waited($thread; $second): if $thread == 2 and $second > 8 then 500 else 0 end;
def slept($thread; $second): [sleeps[] | select(.thread == $thread and .at < $second * 1000) | .count * 10] | add // 0;
def ran($thread; $second): $second * 1000 - if $thread > 6 then 0 else waited($thread; $second) + slept($thread; $second) end;

def columns: . as $events | {
    rows: length, cpu: -1, thread: map(.thread), stack: map(.stack // 0), count: map(.count), call: map(.call),
    state: map(.state // "ran"), longest_ns: map(if .state then .ms * 1e6 else 0 end), length_us: map(.ms * 1000),
    step_us: [range(length) | ($events[.].at - if . > 0 then $events[. - 1] | .at + .ms else 0 end) * 1000]};

def points($second): {
    rows: (3 * $shards + 3), series: [range(3 * $shards + 3)], step_ns: [$second * 1e9, (range(3 * $shards + 2) | 0)],
    value: [(range($shards) | ran(.; $second) * 1e6, waited(.; $second) * 1e6, $second * 1e9),
            (if $quota then waited(2; $second) * 1e6 else 0 end), 1, 1]};

def part($from; $to):
    def within: map(select(.at >= $from * 1000 and .at < $to * 1000));
    (stalls | within) as $stalls | {at: ($from * 1000), ms: (($to - $from) * 1000)} as $whole | {
        trace: {},
        segment: {start_ns: (origin_ns + $from * 1e9), end_ns: (origin_ns + $to * 1e9)},
        points: points($to),
        events: {
            sample: [($stalls[] | select(.state == "ran") | {thread, at, ms, stack, count: (.ms / 10)}),
                (range($shards) as $thread | ([$stalls[] | select(.thread == $thread and .state == "ran") | .ms] | add // 0) as $stalled |
                    ((ran($thread; $to) - ran($thread; $from) - $stalled) / 10) as $count | $whole + {$thread} |
                    . + {stack: ("serve" | stack), count: ($count / 5)}, . + {stack: ("poll" | stack), count: ($count * 4 / 5)})],
            look: [range($shards) | $whole + {thread: ., count: ($whole.ms / 10)}],
            sleep: (sleeps | within),
            stall: ($stalls | map(.count = 1)),
            stall_stack: ($stalls | map(.count = .ms * 1e6))
        } | map_values(columns)};

{format: "shardprof", version: 2},
{
    trace: {origin: {host: "db3", started_unix_ms: 1772593920000, started_monotonic_ns: origin_ns}, pid: 7, ns_pid: 7,
            name: "store", frequency_hz: 100, least_stall_ns: 2000000},
    runtime: {name: "store", frames: [{pattern: "loop", purpose: "polling"}, {pattern: "run_task", purpose: "work"}]},
    strings: names,
    modules: [{path: "/store"}],
    locations: [range(1; names | length) | [0, tostring, 0, ., 0, 0]],
    stacks: [[0, 1, 0], (range(3; 7) | [0, ., 2, 1, 0])],
    threads: [range($shards) | {index: ., pid: 7, tid: (10 + .), shard: ., role: "shard", name: "store", sampled: true, profiled: true}],
    series: [(range($shards) as $id | ("run", "wait", "watched") | {name: ., unit: "ns", kind: "counter", subject: "thread", $id}),
             ({name: "throttled", unit: "ns", kind: "counter"}, {name: "quota", unit: "cpus", kind: "gauge"} | . + {subject: "cgroup", labels: {cgroup: "/store"}}),
             {name: "quotas", kind: "gauge", subject: "process"}],
    segment: {start_ns: origin_ns, end_ns: origin_ns},
    points: points(0)
},
(range(10) | part(.; . + 1)),
(range(10; $seconds; 30) | part(.; [. + 30, $seconds] | min)),
{trace: {}, last: true}
