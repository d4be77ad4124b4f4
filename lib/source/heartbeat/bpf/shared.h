/* The memory that the BPF programs share with us. Times are on the monotonic clock. */
#pragma once

#include "source/heartbeat/beat.h"

#include <linux/types.h>

#define CALL_LIMIT 512
#define KERNEL_DEPTH 32
#define COPY_PAGE_BYTES 4096
#define COPY_PAGES 5
#define COMM_BYTES 16
#define QUEUE_NAME_BYTES 24
/* The kernel's own limit. */
#define FUNCTION_NAME_BYTES 512

/* What a system call is to a loop. */
enum call_flag {
    CALL_RESTS = 1,  /* a sleep in it is the loop's own */
    CALL_TURNS = 2,  /* each call begins a turn */
    CALL_SECOND = 4, /* but neither holds for a loop that sleeps in a call without this flag */
};

struct bpf_globals {
    /* We set these. */
    __u64 least_ns;     /* the shortest stall */
    __u64 tick_ns;      /* between our timer's looks */
    __u64 grid_ns;      /* a sleep is reported if it covers a multiple of this; 0 for none */
    __u64 word_unit_ns; /* of a clock word */
    __s64 clock_offset_ns;
    __u64 kernel_stack_bytes;
    __u32 namespace_inode; /* of our PID namespace; 0 for the host's */
    __u8 calls[CALL_LIMIT];

    __u64 namespace;
    __u32 namespace_level;
    __u32 lost;          /* reports */
    __u32 is_word_wrong; /* it went back, or ahead of the clock */
    __u32 lacks_registers;
    char function[FUNCTION_NAME_BYTES]; /* the answer of shardkit_name */
};

enum loop_state {
    LOOP_UNKNOWN,
    LOOP_RUNNING,
    LOOP_RUNNABLE,
    LOOP_THROTTLED,
    LOOP_BLOCKED,
    LOOP_RESTING, /* asleep in its own wait, and so in no turn */
};

struct other_task {
    __s32 pid; /* of its process; 0 outside our PID namespace */
    __u32 is_idle;
    char comm[COMM_BYTES]; /* empty for none */
};

struct turn {
    __u64 start_ns; /* or 0 */
    __u64 seen_ns;  /* when it was last surely going on */
    __u64 blocked_ns, waited_ns, throttled_ns;
    __u64 unseen_ns; /* on its CPU, while our timer did not fire */
    __u64 longest_wait_ns;
    struct other_task rival; /* in that wait */
    __u32 late_ticks, has_sleep;
};

struct loop {
    /* We set these. */
    __u64 address;
    __u32 kind;       /* enum beat_kind */
    __u32 turns_main; /* its waits begin turns of loop 0 */
    __u32 has_timer;
    __u32 is_active;

    __u32 is_loop; /* it has behaved as one */
    __u32 has_first_wait;
    __u32 state;
    __u32 is_woken_throttled;
    __u64 since_ns; /* in that state */
    __u64 woken_ns; /* only a waker writes this, and `is_woken_throttled` */
    __u64 word;
    struct turn turn;
    struct other_task successor; /* which took its CPU */
    __u64 copies_ns, samples_ns; /* when it will have paid for those that it has had */

    __u64 turns, hooks, other_calls, ticks, samples;
    __u64 hooks_ns; /* within our programs, from a part of their runs */
    __u64 age_ns[AGE_BUCKETS];
    /* Of the kernel's I/O workers that waited for its CPU. */
    __u64 worker_wait_ns, worker_waits;
    struct other_task worker;
    char worker_queue[QUEUE_NAME_BYTES];
};

enum report_kind {
    REPORT_STALL,
    REPORT_SLEEP,
};

struct report_head {
    __u32 kind, loop;
};

struct stall_report {
    struct report_head head;
    __u64 latest_end_ns;
    __u64 looked_ns; /* when the end was noticed */
    struct turn turn;
};

struct sleep_times {
    __u64 start_ns, end_ns;
    __u64 turn_ns; /* the start of its turn; 0 when it rests */
};

/* A loop's present or last sleep. As a report it may end before `waker`, or within `stack`. */
struct sleep {
    struct report_head head;
    struct sleep_times times;
    __u64 argument;
    __s32 call; /* or -1 */
    __u32 is_stopped;
    __u32 copy; /* the number of the copy of its stack; or 0 */
    __u32 last_copy, sent_copy;
    __u32 kernel_bytes, waker_bytes, stack_bytes;

    struct other_task waker;
    __u64 waker_frames[KERNEL_DEPTH];
    __u64 kernel_frames[KERNEL_DEPTH];
    __u64 pc, stack_pointer, frame_pointer, link; /* of the last copy */
    __u8 stack[COPY_PAGES * COPY_PAGE_BYTES];     /* from the start of the stack pointer's page */
};
