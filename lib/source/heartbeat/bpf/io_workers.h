/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Counts how long the kernel's I/O workers wait for a CPU on which a loop runs. */
#pragma once

#include "source/heartbeat/bpf/maps.h"

#define WORKER_SLOTS 1024
#define LEAST_WORKER_WAIT_NS NS_PER_MS
/* A turn is brief if the run after it is this many times as long. */
#define BRIEF_TURN_PARTS 16

struct queued_worker {
    __u64 pid, since_ns;
};

MAP(workers, BPF_MAP_TYPE_ARRAY, __u32, struct queued_worker, WORKER_SLOTS, 0);

static __always_inline void queue_worker(const struct task_struct *task)
{
    struct queued_worker *worker = entry_at(workers, (__u32)task->pid % WORKER_SLOTS);
    if (worker)
        *worker = (struct queued_worker){ (__u64)task->pid, bpf_ktime_get_ns() };
}

/* By the first letters of the workqueues that complete direct I/O, and of those of file systems and disks. */
static __always_inline bool is_for_io(const char *queue)
{
#define STARTS(letters) (*(const __u32 *)queue == (letters[0] | letters[1] << 8 | letters[2] << 16 | letters[3] << 24))
    return STARTS("dio/") || STARTS("xfs-") || STARTS("ext4") || STARTS("btrf") || STARTS("kblo") || STARTS("kcry") ||
           STARTS("loop");
}

/* A worker tells only the queue that it served last. So it is asked both before and after its run. */
static __always_inline void count_worker(struct cpu_state *cpu, const struct task_struct *worker)
{
    struct loop *loop = active_loop(cpu->last_loop);
    __attribute__((aligned(8))) char queue[QUEUE_NAME_BYTES] = "";
    read_queue_name(worker, queue);
    if (!loop || !is_for_io(queue))
        return;
    __builtin_memcpy(loop->worker_queue, queue, sizeof queue);
    name_task(worker, &loop->worker);
    loop->worker_wait_ns += cpu->waited_ns;
    loop->worker_waits++;
    cpu->waited_ns = cpu->ran_to_ns = 0;
}

/* An empty slot means that the worker has been waiting since before we came. */
static __always_inline __u64 wait_of_worker(const struct cpu_state *cpu, const struct task_struct *task)
{
    const struct queued_worker *worker = entry_at(workers, (__u32)task->pid % WORKER_SLOTS);
    const __u64 waited_ns = worker && (worker->pid == (__u64)task->pid || !worker->pid)
                                ? less_or_zero(cpu->ran_to_ns, most_of(worker->since_ns, cpu->ran_from_ns))
                                : 0;
    return waited_ns >= LEAST_WORKER_WAIT_NS ? waited_ns : 0;
}

static __always_inline void switch_worker_out(struct cpu_state *cpu, const struct task_struct *task, bool is_preempted)
{
    if (cpu->waited_ns)
        count_worker(cpu, task);
    if ((task->flags & PF_WQ_WORKER) && (is_preempted || !state_of(task)))
        queue_worker(task);
}

/* When that loop leaves the CPU. A brief turn of a third task does not end a worker's wait. */
static __always_inline void note_loop_run(struct cpu_state *cpu, __u32 number, __u64 now_ns)
{
    const struct loop *loop = active_loop(number);
    if (!loop)
        return;
    const bool goes_on = cpu->last_loop == number && cpu->ran_to_ns &&
                         (loop->since_ns - cpu->ran_to_ns) * BRIEF_TURN_PARTS < now_ns - loop->since_ns;
    cpu->last_loop = number;
    cpu->ran_from_ns = goes_on ? cpu->ran_from_ns : loop->since_ns;
    cpu->ran_to_ns = now_ns;
}

static __always_inline void switch_worker_in(struct cpu_state *cpu, const struct task_struct *task)
{
    cpu->waited_ns = task->flags & PF_WQ_WORKER ? wait_of_worker(cpu, task) : 0;
    if (cpu->waited_ns)
        count_worker(cpu, task);
}
