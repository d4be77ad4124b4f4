/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Times the turns of event loops in the kernel. A loop's state changes on its own CPU: at switches, and at looks while
 * it runs. Only stalls and some sleeps are reported, and no report wakes the reader. */
#include "source/heartbeat/bpf/io_workers.h"
#include "source/heartbeat/bpf/kernel_name.h"
#include "source/heartbeat/bpf/maps.h"

/* On average, a loop gets a copy of its stack and an extra sample no more often than this; with so many at once. */
#define COPY_INTERVAL_NS (5 * NS_PER_MS)
#define SAMPLE_INTERVAL_NS (10 * NS_PER_MS)
#define BURST 40
/* A thread that calls its wait this often is a loop, even if it never sleeps there. */
#define PROVING_TURNS 64
/* One run of a hook in this many is timed. A longer one than the limit was interrupted. */
#define TIMED_RUNS 13
#define LONGEST_RUN_NS 20000

/* The kernel lends its helpers for reading memory only to programs under this licence. */
char licence[] SEC("license") = "GPL and additional rights";

static __always_inline void charge(struct loop *loop, __u64 began_ns)
{
    if (++loop->hooks % TIMED_RUNS == 0)
        loop->hooks_ns += least_of(bpf_ktime_get_ns() - began_ns, LONGEST_RUN_NS) * TIMED_RUNS;
}

static __always_inline bool can_afford(__u64 *paid_ns, __u64 interval_ns, __u64 now_ns)
{
    if (*paid_ns > now_ns + BURST * interval_ns)
        return false;
    *paid_ns = most_of(*paid_ns, now_ns) + interval_ns;
    return true;
}

static __always_inline bool is_late(const struct loop *loop, __u64 now_ns)
{
    return loop->is_loop && loop->turn.start_ns && now_ns >= loop->turn.start_ns + globals.least_ns / 2;
}

static __always_inline void report(void *bytes, __u64 size)
{
    if (bpf_ringbuf_output(&reports, bytes, size, BPF_RB_NO_WAKEUP))
        globals.lost++;
}

/* The turn had each age between the two for an instant. It is global, so that the verifier walks it only once. */
__noinline int count_ages(__u32 number, __u64 from_ns, __u64 to_ns)
{
    struct loop *loop = entry_at(loops, number - 1);
    for (int i = 1; loop && i < AGE_BUCKETS && to_ns > FIRST_AGE_NS << (i - 1); i++)
        loop->age_ns[i] += less_or_zero(i < AGE_BUCKETS - 1 ? least_of(to_ns, FIRST_AGE_NS << i) : to_ns,
                                        most_of(from_ns, FIRST_AGE_NS << (i - 1)));
    return 0;
}

/* Ends the turn, and begins the next unless `next_ns` is 0. */
__noinline int end_turn(__u32 number, __u64 end_ns, __u64 next_ns, __u64 now_ns)
{
    struct loop *loop = entry_at(loops, number - 1);
    if (!loop)
        return 0;
    const __u64 length_ns = loop->turn.start_ns ? less_or_zero(end_ns, loop->turn.start_ns) : 0;
    if (loop->kind == BEAT_WAITS && length_ns > FIRST_AGE_NS)
        count_ages(number, 0, length_ns);
    if (length_ns >= globals.least_ns && loop->is_loop) {
        struct stall_report stall = { { REPORT_STALL, number - 1 }, end_ns, now_ns, loop->turn };
        report(&stall, sizeof stall);
    }
    loop->turn = (struct turn){ .start_ns = next_ns, .seen_ns = now_ns };
    return 0;
}

static __always_inline void report_sleep(struct loop *loop, __u32 number, __u64 end_ns)
{
    struct sleep *sleep = entry_at(sleeps, number - 1);
    if (!sleep)
        return;
    const __u64 grid_ns = globals.grid_ns;
    const bool blocks = loop->state == LOOP_BLOCKED;
    const bool tells_stall =
        blocks && is_late(loop, end_ns) && (!loop->turn.has_sleep || end_ns >= loop->since_ns + globals.least_ns / 4);
    if (!tells_stall && !(grid_ns && end_ns / grid_ns != loop->since_ns / grid_ns))
        return;
    loop->turn.has_sleep |= tells_stall;
    sleep->head = (struct report_head){ REPORT_SLEEP, number - 1 };
    sleep->times = (struct sleep_times){ loop->since_ns, end_ns, blocks ? loop->turn.start_ns : 0 };
    __u64 size = blocks ? __builtin_offsetof(struct sleep, stack) : __builtin_offsetof(struct sleep, waker);
    if (sleep->copy && sleep->copy != sleep->sent_copy &&
        bpf_ringbuf_query(&reports, BPF_RB_AVAIL_DATA) < bpf_ringbuf_query(&reports, BPF_RB_RING_SIZE) / 2) {
        size = __builtin_offsetof(struct sleep, stack) + sleep->stack_bytes;
        sleep->sent_copy = sleep->copy;
    }
    barrier_var(size);
    if (size <= sizeof *sleep)
        report(sleep, size);
}

/* The loop is on its CPU again. */
__noinline int resume(__u32 number, __u64 now_ns)
{
    struct loop *loop = entry_at(loops, number - 1);
    if (!loop)
        return 0;
    const __u32 state = loop->state;
    const bool was_woken = loop->woken_ns > loop->since_ns;
    const bool slept = state >= LOOP_BLOCKED || (state == LOOP_UNKNOWN && was_woken);
    const __u64 ready_ns = !slept ? loop->since_ns : was_woken ? least_of(loop->woken_ns, now_ns) : now_ns;
    if (state >= LOOP_BLOCKED)
        report_sleep(loop, number, ready_ns);
    if (state == LOOP_BLOCKED)
        loop->turn.blocked_ns += less_or_zero(ready_ns, loop->since_ns);
    else if (slept)
        loop->turn = (struct turn){ .start_ns = ready_ns };
    if (slept ? was_woken && loop->is_woken_throttled : state == LOOP_THROTTLED)
        loop->turn.throttled_ns += less_or_zero(now_ns, ready_ns);
    else
        loop->turn.waited_ns += less_or_zero(now_ns, ready_ns);
    if (loop->kind != BEAT_WAITS && loop->turn.start_ns && now_ns > loop->turn.start_ns + FIRST_AGE_NS)
        count_ages(number, less_or_zero(loop->since_ns, loop->turn.start_ns), now_ns - loop->turn.start_ns);
    loop->state = LOOP_RUNNING;
    loop->since_ns = loop->turn.seen_ns = now_ns;
    return 0;
}

/* At the loop, which is the current task. A turn that is over ended between the last look and the next of the timer. */
__noinline int look(__u32 number, __u64 now_ns)
{
    struct loop *loop = entry_at(loops, number - 1);
    __u64 word = 0;
    if (!loop)
        return 0;
    if (loop->state == LOOP_UNKNOWN)
        loop->state = LOOP_RUNNING;
    if (loop->state != LOOP_RUNNING)
        resume(number, now_ns);
    const __u64 seen_ns = loop->turn.seen_ns;
    const bool has_clock = loop->kind == BEAT_CLOCK;
    if (loop->address && bpf_probe_read_user(&word, has_clock ? sizeof word : sizeof(__u32), (void *)loop->address))
        return 0;
    if (word != loop->word) {
        const __u64 beat_ns = has_clock ? word * globals.word_unit_ns - (__u64)globals.clock_offset_ns : now_ns;
        if (has_clock && (word < loop->word || beat_ns > now_ns + NS_PER_MS))
            globals.is_word_wrong = true;
        loop->word = word;
        end_turn(number, most_of(seen_ns, least_of(beat_ns, seen_ns + globals.tick_ns)),
                 most_of(seen_ns, least_of(beat_ns, now_ns)), now_ns);
    }
    const __u64 gap_ns = less_or_zero(now_ns, most_of(seen_ns, loop->turn.start_ns));
    if (loop->has_timer && gap_ns > globals.tick_ns * 3 / 2)
        loop->turn.unseen_ns += gap_ns - globals.tick_ns / 2;
    loop->turn.seen_ns = now_ns;
    return 0;
}

static __always_inline __u32 flags_of_call(const struct loop *loop, __u64 call)
{
    barrier_var(call);
    const __u32 flags = call < CALL_LIMIT ? globals.calls[call] : 0;
    return (flags & CALL_SECOND) && loop->has_first_wait ? 0 : flags;
}

static __always_inline void copy_stack(struct sleep *sleep, const struct pt_regs *registers, __u64 stack_pointer)
{
    const __u64 start = stack_pointer & ~(__u64)(COPY_PAGE_BYTES - 1);
    sleep->stack_pointer = stack_pointer;
    sleep->pc = BPF_CORE_READ(registers, REGISTER_PC);
    sleep->frame_pointer = BPF_CORE_READ(registers, REGISTER_FRAME);
    sleep->link = BPF_CORE_READ(registers, REGISTER_LINK);
    /* No user's code is at 0, or in the kernel's half. */
    if ((__s64)sleep->pc <= 0)
        globals.lacks_registers = true;
    __u32 bytes = 0;
    while (bytes < sizeof sleep->stack &&
           !bpf_probe_read_user(sleep->stack + bytes, COPY_PAGE_BYTES, (void *)(start + bytes)))
        bytes += COPY_PAGE_BYTES;
    sleep->stack_bytes = bytes;
    sleep->copy = ++sleep->last_copy;
}

/* Whether the sleep will be long is not known yet, and afterwards its stack is gone. */
static __always_inline void fall_asleep(void *context, struct task_struct *task, __u32 task_state, __u32 number,
                                        __u64 now_ns)
{
    struct loop *loop = entry_at(loops, number - 1);
    struct sleep *sleep = entry_at(sleeps, number - 1);
    if (!loop || !sleep)
        return;
    const struct pt_regs *registers = user_registers(task);
    const __s32 call = (__s32)BPF_CORE_READ(registers, REGISTER_CALL);
    const __u64 stack_pointer = BPF_CORE_READ(registers, sp);
    const __u32 flags = flags_of_call(loop, (__u64)call);
    const bool rests =
        (flags & CALL_RESTS) && (task_state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)) == TASK_INTERRUPTIBLE;
    const bool is_as_before = stack_pointer == sleep->stack_pointer && call == sleep->call;
    if (rests) {
        end_turn(number, now_ns, 0, now_ns);
        loop->is_loop |= loop->kind == BEAT_WAITS && (flags & CALL_TURNS);
        loop->has_first_wait |= (flags & (CALL_TURNS | CALL_SECOND)) == CALL_TURNS;
    }
    sleep->call = call;
    sleep->is_stopped = task_state & TASK_STOPPED_OR_TRACED;
    sleep->argument = rests ? 0 : BPF_CORE_READ(registers, REGISTER_ARGUMENT);
    sleep->copy = is_as_before ? sleep->last_copy : 0;
    sleep->kernel_bytes = sleep->waker_bytes = 0;
    loop->state = rests ? LOOP_RESTING : LOOP_BLOCKED;
    const bool is_wanted = rests ? globals.grid_ns && !is_as_before : globals.grid_ns || loop->is_loop;
    if (!is_wanted || !can_afford(&loop->copies_ns, COPY_INTERVAL_NS, now_ns))
        return;
    copy_stack(sleep, registers, stack_pointer);
    const long bytes = rests ? 0 : bpf_get_stack(context, sleep->kernel_frames, sizeof sleep->kernel_frames, 0);
    sleep->kernel_bytes = bytes > 0 ? (__u32)bytes : 0;
}

static __always_inline void switch_out(void *context, bool is_preempted, struct task_struct *task,
                                       const struct task_struct *next, __u32 number, __u64 now_ns)
{
    struct loop *loop = active_loop(number);
    if (!loop)
        return;
    /* io_uring's threads seem to be in the call that started them. */
    if (task->flags & (PF_EXITING | PF_IO_WORKER)) {
        loop->is_loop &= !(task->flags & PF_IO_WORKER);
        loop->is_active = false;
        return;
    }
    look(number, now_ns);
    const __u32 task_state = state_of(task);
    loop->since_ns = now_ns;
    if (is_preempted || !task_state || task_state == TASK_WAKING) {
        loop->state = is_throttled(task) ? LOOP_THROTTLED : LOOP_RUNNABLE;
        name_task(next, &loop->successor);
    } else {
        fall_asleep(context, task, task_state, number, now_ns);
    }
    charge(loop, now_ns);
}

static __always_inline void switch_in(const struct task_struct *previous, __u32 number, __u64 now_ns)
{
    struct loop *loop = active_loop(number);
    if (!loop)
        return;
    const bool was_preempted = loop->state == LOOP_RUNNABLE;
    const __u64 waited_before_ns = loop->state == LOOP_RESTING ? 0 : loop->turn.waited_ns;
    resume(number, now_ns);
    const __u64 waited_ns = less_or_zero(loop->turn.waited_ns, waited_before_ns);
    if (waited_ns > most_of(loop->turn.longest_wait_ns, globals.least_ns / 8)) {
        loop->turn.longest_wait_ns = waited_ns;
        if (was_preempted && previous->se.sum_exec_runtime - previous->se.prev_sum_exec_runtime < waited_ns / 2)
            loop->turn.rival = loop->successor;
        else
            name_task(previous, &loop->turn.rival);
    }
    charge(loop, now_ns);
}

SEC("tp_btf/sched_switch")
int shardkit_switch(__u64 *arguments)
{
    struct task_struct *previous = (void *)arguments[1];
    const struct task_struct *next = (const void *)arguments[2];
    struct cpu_state *cpu = entry_at(cpus, 0);
    if (!cpu)
        return 0;
    const __u32 from = current_loop(cpu);
    const __u32 to = next->flags & PF_KTHREAD ? 0 : find_loop(next, next->pid);
    cpu->pid = next->pid;
    cpu->loop = to;
    switch_worker_out(cpu, previous, (bool)arguments[0]);
    const __u64 now_ns = from || to ? bpf_ktime_get_ns() : 0;
    note_loop_run(cpu, from, now_ns);
    switch_worker_in(cpu, next);
    switch_out(arguments, (bool)arguments[0], previous, next, from, now_ns);
    switch_in(previous, to, now_ns);
    return 0;
}

static __always_inline void wake(void *context, const struct task_struct *task, struct loop *loop, __u32 number,
                                 __u64 now_ns)
{
    loop->is_woken_throttled = is_throttled(task);
    loop->woken_ns = now_ns;
    struct sleep *sleep =
        loop->state == LOOP_BLOCKED && is_late(loop, now_ns) && now_ns >= loop->since_ns + globals.least_ns / 4
            ? entry_at(sleeps, number - 1)
            : NULL;
    if (sleep) {
        name_task((const void *)bpf_get_current_task(), &sleep->waker);
        const long bytes = bpf_get_stack(context, sleep->waker_frames, sizeof sleep->waker_frames, 0);
        sleep->waker_bytes = bytes > 0 ? (__u32)bytes : 0;
    }
}

/* It runs as the waker, or in an interrupt of some other task. Only the stack tells which. A loop that runs here pays
 * for it, whoever is woken. Otherwise it delays the loop that is woken. */
SEC("tp_btf/sched_waking")
int shardkit_waking(__u64 *arguments)
{
    const struct task_struct *task = (const void *)arguments[0];
    const struct cpu_state *cpu = entry_at(cpus, 0);
    struct loop *running = cpu ? active_loop(cpu->loop) : NULL;
    __u64 now_ns = running ? bpf_ktime_get_ns() : 0;
    if (task->flags & PF_WQ_WORKER)
        queue_worker(task);
    const __u32 number = task->flags & PF_KTHREAD ? 0 : find_loop(task, task->pid);
    struct loop *woken = active_loop(number);
    if (woken) {
        now_ns = running ? now_ns : bpf_ktime_get_ns();
        wake(arguments, task, woken, number, now_ns);
    }
    struct loop *paying = running ? running : woken;
    if (paying)
        charge(paying, now_ns);
    return 0;
}

/* A turn runs from one wait to the next, or from the wake-up where it slept. */
SEC("tp_btf/sys_enter")
int shardkit_call(const __u64 *arguments)
{
    struct cpu_state *cpu = entry_at(cpus, 0);
    __u32 number = cpu ? current_loop(cpu) : 0;
    struct loop *loop = active_loop(number);
    if (!loop)
        return 0;
    if (!(flags_of_call(loop, arguments[1]) & CALL_TURNS)) {
        loop->other_calls++;
        return 0;
    }
    const __u64 now_ns = bpf_ktime_get_ns();
    number = loop->turns_main ? 1 : number;
    struct loop *turning = active_loop(number);
    if (turning && turning->kind == BEAT_WAITS && (turning == loop || turning->state == LOOP_RUNNING)) {
        turning->state = LOOP_RUNNING;
        end_turn(number, now_ns, now_ns, now_ns);
        turning->is_loop |= ++turning->turns >= PROVING_TURNS;
    }
    charge(loop, now_ns);
    return 0;
}

/* Any timer's interrupt is a look, such as that of the runtime's own. */
SEC("tp_btf/hrtimer_expire_entry")
int shardkit_expiry(const __u64 *arguments)
{
    struct cpu_state *cpu = entry_at(cpus, 0);
    const __u32 number = cpu ? current_loop(cpu) : 0;
    struct loop *loop = active_loop(number);
    (void)arguments;
    if (!loop)
        return 0;
    const __u64 now_ns = bpf_ktime_get_ns();
    look(number, now_ns);
    charge(loop, now_ns);
    return 0;
}

/* Our own timer. Its sample is taken only if this returns 1: in a late turn, the first few times and then ever fewer.
 */
SEC("perf_event")
int shardkit_tick(const void *context)
{
    struct cpu_state *cpu = entry_at(cpus, 0);
    const __u32 number = cpu ? current_loop(cpu) : 0;
    struct loop *loop = active_loop(number);
    (void)context;
    if (!loop)
        return 0;
    const __u64 now_ns = bpf_ktime_get_ns();
    look(number, now_ns);
    const __u64 age_ns = loop->turn.start_ns ? less_or_zero(now_ns, loop->turn.start_ns) : 0;
    for (int i = 1; loop->kind != BEAT_WAITS && i < AGE_BUCKETS; i++)
        if (age_ns > FIRST_AGE_NS << (i - 1) && (age_ns <= FIRST_AGE_NS << i || i == AGE_BUCKETS - 1))
            loop->age_ns[i] += globals.tick_ns;
    loop->ticks++;
    charge(loop, now_ns);
    const __u32 late_ticks = is_late(loop, now_ns) ? ++loop->turn.late_ticks : 0;
    if (!late_ticks || (late_ticks > 4 && (late_ticks & (late_ticks - 1))) ||
        !can_afford(&loop->samples_ns, SAMPLE_INTERVAL_NS, now_ns))
        return 0;
    loop->samples++;
    return 1;
}
