/* Finds where a thread sleeps by looking at it now and then. Unlike an event at each context switch, this costs the
 * thread nothing however often it sleeps, needs no privileges, and sees a sleep that began before we did. */
#pragma once

#include "host/wait.h"
#include "symbol/unwind.h"

/* One thread's. Set the first four members, and zero the rest. */
struct offcpu_thread {
    int32_t tid;
    struct address_space *space;
    int memory_fd; /* /proc/PID/mem, or -1 */
    struct task_files files;
    bool was_asleep;
    uint64_t timeslices; /* at the last look */
};

struct offcpu_sample {
    uint64_t time_ns;
    int32_t tid;
    struct task_wait wait;
    bool same_sleep; /* as at the last look, so it has no frames of its own */
    bool truncated;
    uint32_t weight; /* how many periods the look stands for */
    uint32_t first_frame, depth;
};

/* Fills in all of `result` but `first_frame` and `weight`. `stack` is room for a copy of the thread's.
 * For both, `frames` holds STACK_DEPTH_LIMIT. */
void offcpu_sample_take(struct offcpu_thread *probe, uint8_t *stack, size_t stack_bytes, struct offcpu_sample *result,
                        struct code_address *frames);
/* From a copy of a sleeping thread's stack. Returns how many frames it has. */
size_t unwind_sleep(struct address_space *space, const struct task_wait *wait, const uint8_t *stack, size_t stack_bytes,
                    struct code_address *frames, bool *truncated);
