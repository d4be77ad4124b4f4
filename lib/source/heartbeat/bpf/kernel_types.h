/* The members of the kernel's structs that the BPF programs read. libbpf finds their places when it loads them. What
 * follows three underscores is no part of a name. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_WQ_WORKER 0x20
#define PF_KTHREAD 0x200000

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_WAKING 0x200

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct cfs_rq {
    int throttle_count;
};

struct sched_entity {
    __u64 sum_exec_runtime, prev_sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct task_struct {
    unsigned int __state;
    unsigned int flags;
    void *stack;
    struct sched_entity se;
    int pid, tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    void *worker_private;
    char comm[16];
};

/* Before Linux 5.14, and before 5.17. */
struct task_struct___old {
    long state;
    int *set_child_tid;
};

struct kthread {
    void *data;
};

struct worker {
    char desc[24];
};

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
    unsigned long bp, di, orig_ax, ip, sp;
};
#else
struct pt_regs {
    __u64 regs[31];
    __u64 sp, pc, orig_x0;
    __s32 syscallno;
};
#endif

#pragma clang attribute pop

enum bpf_func_id___new {
    BPF_FUNC_snprintf___new,
    BPF_FUNC_task_pt_regs___new
};
