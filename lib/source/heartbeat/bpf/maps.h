/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What the BPF programs keep of each loop and each CPU, and how they find it. */
#pragma once

#include "base/bounds.h"
#include "source/heartbeat/bpf/tasks.h"

#define NS_PER_MS 1000000ULL

struct cpu_state {
    __s32 pid;  /* of the task that runs, on the host */
    __u32 loop; /* its index plus one, or 0 */
    /* The last loop that ran here, and the part of its run that no I/O worker is known to have waited for. */
    __u32 last_loop;
    __u64 ran_from_ns, ran_to_ns;
    __u64 waited_ns; /* of that run, by the task that runs, if it is a kernel worker */
};

#define MAP(name, map_type, key_type, value_type, entries, flags) \
    struct {                                                      \
        __uint(type, map_type);                                   \
        __uint(key_size, sizeof(key_type));                       \
        __uint(value_size, sizeof(value_type));                   \
        __uint(max_entries, entries);                             \
        __uint(map_flags, flags);                                 \
    } name SEC(".maps")

MAP(loop_by_tid, BPF_MAP_TYPE_HASH, __s32, __u32, 1, 0);
MAP(loops, BPF_MAP_TYPE_ARRAY, __u32, struct loop, 1, BPF_F_MMAPABLE);
MAP(sleeps, BPF_MAP_TYPE_ARRAY, __u32, struct sleep, 1, BPF_F_MMAPABLE);
MAP(cpus, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cpu_state, 1, 0);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} reports SEC(".maps");

#define entry_at(map, index) bpf_map_lookup_elem(&(map), &(__u32){ index })

/* These give and take a loop's index plus one. */
static __always_inline __u32 find_loop(const struct task_struct *task, __s32 pid)
{
    const __s32 tid = globals.namespace_inode && pid ? inner_id(task) : pid;
    const __u32 *number = tid ? bpf_map_lookup_elem(&loop_by_tid, &tid) : NULL;
    return number ? *number : 0;
}

static __always_inline __u32 current_loop(struct cpu_state *cpu)
{
    const __s32 pid = (__s32)bpf_get_current_pid_tgid();
    if (cpu->pid != pid) {
        cpu->loop = find_loop((const void *)bpf_get_current_task(), pid);
        cpu->pid = pid;
        cpu->waited_ns = 0;
    }
    return cpu->loop;
}

static __always_inline struct loop *active_loop(__u32 number)
{
    struct loop *loop = number ? entry_at(loops, number - 1) : NULL;
    return loop && loop->is_active ? loop : NULL;
}
