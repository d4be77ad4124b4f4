/* The watcher in the kernel: which hooks and timers its loops need, and what they cost. */
#include "source/heartbeat/bpf/reports.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/number.h"
#include "base/syscall.h"
#include "host/kernel_release.h"
#include "perf/ring.h"
#include "source/sampling.h"
#include "symbol/thread_local.h"

#include <sys/stat.h>

/* For shorter stalls than this, every timer's interrupt is a look. It makes their ends sharper. */
#define SHARP_NS (10 * NS_PER_MS)
#define SHORTEST_TICK_NS (NS_PER_MS / 2)
/* What a hook takes before and after its program runs, which that cannot time; and how much more at a system call.
 * They are from tests/bench/heartbeat.bash. */
#define HOOK_ENTRY_NS 60
#define CALL_ENTRY_NS 90
/* libbpf reads all the kernel's types. */
#define LOADING_BYTES (12 * MIB)
/* For the maps, the programs and their links. */
#define DESCRIPTORS 20
#define HOST_NAMESPACE_INODE 0xEFFFFFFCU

static const struct trace_thread *thread_of(const struct kernel_watch *state, size_t index)
{
    return &state->run->trace->threads.items[state->watch->loops.items[index].thread];
}

static uint8_t flags_of_call(const struct kernel_watch *state, const char *call)
{
    const struct watch *watch = state->watch;
    if (state->times_waits && pattern_list_matches("epoll_wait, epoll_pwait*, io_uring_enter", call))
        return CALL_RESTS | CALL_TURNS;
    /* An epoll loop that waits in poll is blocked, as in a name lookup. */
    if (state->times_waits && pattern_list_matches("poll, ppoll, select, pselect6", call))
        return CALL_RESTS | CALL_TURNS | CALL_SECOND;
    /* After a stop, this goes on with a wait that has a timeout. */
    return equal(call, "restart_syscall") || (watch->own_waits && matches_any(watch->own_waits, call)) ? CALL_RESTS : 0;
}

static void set_globals(const struct kernel_watch *state)
{
    const struct watch *watch = state->watch;
    struct bpf_globals *globals = state->programs->globals;
    struct stat namespace = { .st_ino = HOST_NAMESPACE_INODE };
    fstatat(state->run->target->host->root_fd, "proc/self/ns/pid", &namespace, 0);
    *globals = (struct bpf_globals){
        .least_ns = watch->least_ns,
        .tick_ns = state->tick_ns,
        .grid_ns = state->grid_ns,
        .word_unit_ns = watch->word_unit_ns,
        .clock_offset_ns = watch->clock_offset_ns,
        .kernel_stack_bytes = most_of(16384, (uint64_t)sysconf(_SC_PAGESIZE)),
        .namespace_inode = namespace.st_ino == HOST_NAMESPACE_INODE ? 0 : (uint32_t) namespace.st_ino,
    };
    for (int64_t call = 0; call < CALL_LIMIT; call++)
        globals->calls[call] = syscall_name(call) ? flags_of_call(state, syscall_name(call)) : 0;
}

/* A word must be looked at. Waits tell their own times, so there a timer only adds samples where those are few. */
static bool needs_timer(const struct kernel_watch *state, size_t index)
{
    const struct watched_loop *loop = &state->watch->loops.items[index];
    const struct trace_thread *thread = thread_of(state, index);
    return has_word(loop) || (loop->kind == BEAT_WAITS && thread->sampled && thread->role == ROLE_SHARD &&
                              sampling_is_slow(state->run->sampling, thread));
}

static void open_timers(struct kernel_watch *state)
{
    struct sampling *sampling = state->run->sampling;
    scoped(map_free) struct map served = { 0 };
    array_each (follower, &state->followers) {
        const size_t index = (size_t)(follower - state->followers.items);
        const struct trace_thread *thread = thread_of(state, index);
        const int32_t cpu = sampling_cpu_of(sampling, thread);
        const bool is_served = cpu >= 0 && map_get(&served, (uint64_t)cpu) != NO_INDEX;
        release_fd(&follower->timer_fd);
        follower->timer_fd =
            needs_timer(state, index) && !is_served ? sampling_open_boost(sampling, thread, state->tick_ns) : -1;
        if (follower->timer_fd >= 0 && !programs_run_at(state->programs, follower->timer_fd)) {
            close(follower->timer_fd);
            follower->timer_fd = -1;
        }
        if (follower->timer_fd >= 0 && cpu >= 0)
            map_put(&served, (uint64_t)cpu, 0);
        if (follower->timer_fd >= 0 && state->attached_ns)
            event_switch(follower->timer_fd, true);
        state->programs->loops[index].has_timer = follower->timer_fd >= 0 || is_served;
        if (has_word(&state->watch->loops.items[index]) && !state->programs->loops[index].has_timer &&
            target_is_running(state->run->target))
            state->watch->fault = "a shard's timer could not be opened; check 'ulimit -n'";
    }
    state->ring_changes = sampling->ring_changes;
}

static int check_host(const struct watch *watch, const struct run *run, sk_error *error)
{
    struct budget *budget = run->plan->extras.budget;
    struct kernel_release release;
    if (!kernel_release_read(&release) || kernel_is_before(release, 5, 8, 0) ||
        faccessat(run->target->host->root_fd, "sys/kernel/btf/vmlinux", F_OK, 0) < 0)
        return fail(error, SK_SYSTEM, "it needs Linux 5.8 or later, with /sys/kernel/btf/vmlinux");
    if (kernel_hangs_in_user_reads(release))
        return fail(error, SK_SYSTEM, "it can hang this kernel; upgrade to Linux 6.1.36, 6.3.10 or 6.4");
    if (host_clock_offset_ns(run->target->host, "self"))
        return fail(error, SK_SYSTEM, "shardprof is in a time namespace; run it on the host");
    if (budget->degradations || budget_room(budget) < 2 * (LOADING_BYTES + programs_bytes(watch->loops.count)))
        return fail(error, SK_NO_MEMORY, "memory is too short for it; %s", budget_remedy(budget));
    return descriptors_fit(DESCRIPTORS) ? 0
                                        : fail(error, SK_SYSTEM, "it needs more file descriptors; raise 'ulimit -n'");
}

static void close_kernel_watch(void *context)
{
    struct kernel_watch *state = context;
    array_each (follower, &state->followers)
        release_fd(&follower->timer_fd);
    if (state->programs)
        symbolizer_ask_kernel(&state->run->sampling->ingest.symbolizer, NULL, NULL);
    programs_free(state->programs);
    if (state->grid_ns)
        sampling_set_probing(state->run->sampling, true);
    array_free(&state->followers);
    free(state);
}
DEFINE_SCOPED(struct kernel_watch, close_kernel_watch)

static void *open_kernel_watch(struct watch *watch, struct run *run, sk_error *error)
{
    scoped(close_kernel_watch_scoped) struct kernel_watch *state = allocated(calloc(1, sizeof *state), error);
    scoped_array id_array tids = { 0 };
    unsigned hooks = 0;
    if (!state || check_host(watch, run, error) < 0)
        return NULL;
    const bool is_sharp = watch->least_ns < SHARP_NS;
    /* A little short, to stay out of step with the target's timers. */
    const uint64_t tick_ns = most_of(SHORTEST_TICK_NS, watch->least_ns / (is_sharp ? 2 : 4)) * 97 / 100;
    *state = (struct kernel_watch){ .watch = watch, .run = run, .tick_ns = least_of(tick_ns, SHARP_NS) };
    array_each (loop, &watch->loops) {
        const size_t index = (size_t)(loop - watch->loops.items);
        if (!array_add(&tids, thread_of(state, index)->tid) ||
            !array_add(&state->followers, (struct follower){ .sleeper.thread = loop->thread, .timer_fd = -1 }))
            return allocated(NULL, error);
        hooks |= loop->kind == BEAT_WAITS ? HOOK_CALLS | HOOK_TICKS
                 : has_word(loop)         ? HOOK_TICKS | (is_sharp ? HOOK_TIMERS : 0)
                                          : 0;
    }
    if (!(state->programs = programs_load(&tids, hooks, reports_take, state, error)))
        return NULL;
    state->times_waits = hooks & HOOK_CALLS;
    state->grid_ns = run->sampling->ingest.probe_period_ns;
    set_globals(state);
    symbolizer_ask_kernel(&run->sampling->ingest.symbolizer, programs_name_kernel, state->programs);
    open_timers(state);
    if (watch->fault)
        return fail_null(error, SK_SYSTEM, "%s", take(watch->fault));
    run_log(run, "BPF hooks switches and wake-ups%s%s", hooks & HOOK_CALLS ? ", and system calls" : "",
            hooks & HOOK_TIMERS ? ", and timers" : "");
    return take(state);
}

/* Only /proc can tell of a sleep that has begun already. If the programs see the loop first, what they saw counts. */
static void begin_loop(struct kernel_watch *state, size_t index)
{
    const struct watched_loop *watched = &state->watch->loops.items[index];
    const struct trace_thread *thread = thread_of(state, index);
    struct loop *loop = &state->programs->loops[index];
    const uint64_t since_ns = now_ns();
    uint64_t word = 0;
    struct task_wait wait;
    /* Its id may have gone to another process. */
    if (!host_has_directory(state->run->target->host, "proc/%d/task/%d", thread->pid, thread->tid))
        return;
    if (has_word(watched))
        read_memory(thread->pid, watched->address, &word, watched->kind == BEAT_CLOCK ? sizeof word : sizeof(uint32_t));
    const uint64_t beat_ns = word * state->watch->word_unit_ns - (uint64_t)state->watch->clock_offset_ns;
    loop->address = watched->address;
    loop->kind = watched->kind;
    loop->turns_main = watched->turns_main;
    loop->is_loop |= watched->is_sure;
    loop->state = LOOP_UNKNOWN;
    loop->since_ns = since_ns;
    loop->word = word;
    state->programs->sleeps[index].kernel_bytes = state->programs->sleeps[index].waker_bytes = 0;
    loop->turn =
        (struct turn){ .start_ns = watched->kind == BEAT_CLOCK && word ? least_of(beat_ns, since_ns) : since_ns,
                       .seen_ns = since_ns };
    __atomic_store_n(&loop->is_active, true, __ATOMIC_SEQ_CST);
    task_read_wait(state->run->target->host, thread->pid, thread->tid, &wait);
    const uint8_t flags = flags_of_call(state, wait.call);
    const bool rests = (flags & CALL_RESTS) && !((flags & CALL_SECOND) && loop->has_first_wait);
    const enum loop_state seen = wait.state == WAIT_RUNNABLE ? LOOP_RUNNING : rests ? LOOP_RESTING : LOOP_BLOCKED;
    if (wait.state == WAIT_HIDDEN ||
        !__atomic_compare_exchange_n(&loop->state, &(uint32_t){ LOOP_UNKNOWN }, seen, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST) ||
        seen == LOOP_RUNNING)
        return;
    loop->is_loop |= watched->kind == BEAT_WAITS && (flags & CALL_TURNS);
    loop->has_first_wait |= (flags & (CALL_TURNS | CALL_SECOND)) == CALL_TURNS;
    state->followers.items[index].sleeper.first_ns = 0;
    if (state->grid_ns || loop->is_loop)
        sleeper_begin(&state->followers.items[index].sleeper, state->run, &wait, since_ns);
}

static void attach(struct kernel_watch *state)
{
    sk_error error;
    if (programs_attach(state->programs, &error) < 0) {
        state->watch->fault = pool_string(&state->run->trace->strings, error.message);
        return;
    }
    if (state->grid_ns)
        sampling_set_probing(state->run->sampling, false);
    state->attached_ns = state->collected_ns = now_ns();
    array_each (follower, &state->followers)
        if (follower->timer_fd >= 0)
            event_switch(follower->timer_fd, true);
    for (size_t i = 0; i < state->followers.count; i++)
        begin_loop(state, i);
}

static void detach(struct kernel_watch *state)
{
    array_each (follower, &state->followers) {
        state->programs->loops[follower - state->followers.items].is_active = false;
        if (follower->timer_fd >= 0)
            event_switch(follower->timer_fd, false);
    }
    programs_detach(state->programs);
    programs_drain(state->programs);
    state->attached_ns = 0;
}

/* Returns what the hooks took from it since the last time. */
static uint64_t charge(struct kernel_watch *state, size_t index)
{
    const struct loop *loop = &state->programs->loops[index];
    const struct interrupt_costs *costs = &state->run->sampling->ingest.interrupt_costs;
    struct follower *follower = &state->followers.items[index];
    const struct follower before = *follower;
    follower->hooks_ns = loop->hooks_ns + (loop->hooks + loop->other_calls) * HOOK_ENTRY_NS +
                         (loop->turns + loop->other_calls) * CALL_ENTRY_NS;
    follower->ticks = loop->ticks - least_of(loop->samples, loop->ticks);
    const uint64_t hooks_ns = less_or_zero(follower->hooks_ns, before.hooks_ns);
    state->run->trace->threads.items[follower->sleeper.thread].imposed_ns +=
        hooks_ns + less_or_zero(follower->ticks, before.ticks) * costs->bare_ns;
    return hooks_ns;
}

static void take_loops(struct kernel_watch *state, bool is_last_of_part)
{
    struct run *run = state->run;
    const uint64_t now = now_ns();
    const uint64_t segment_ns = least_of(array_last(&run->trace->segments)->start_ns, run->moment_ns);
    const uint64_t from_ns = least_of(most_of(state->collected_ns, segment_ns), run->moment_ns);
    const uint64_t looks = looks_between(state->collected_ns, now, state->grid_ns);
    uint64_t most_ns = 0;
    programs_drain(state->programs);
    array_each (watched, &state->watch->loops) {
        const uint32_t index = (uint32_t)(watched - state->watch->loops.items);
        const struct loop *loop = &state->programs->loops[index];
        reports_take_present(state, index, now);
        most_ns = most_of(most_ns, charge(state, index));
        if (is_last_of_part)
            reports_take_workers(state, index, segment_ns);
        if (looks && loop->is_active)
            trace_add_event(run->trace, (struct event){ .kind = EVENT_LOOK,
                                                        .thread = watched->thread,
                                                        .cpu = -1,
                                                        .start_ns = from_ns,
                                                        .end_ns = run->moment_ns,
                                                        .count = looks });
        watched->watched_ns += loop->is_loop && loop->is_active ? now - state->collected_ns : 0;
        for (size_t i = 0; loop->is_loop && i < AGE_BUCKETS; i++)
            watched->age_ns[i] = loop->age_ns[i];
    }
    hook_share_charge(&state->share, state->collected_ns, now, most_ns);
    state->collected_ns = now;
}

/* While the hooks are off, the sleeps are polled. */
static void keep_to_share(struct kernel_watch *state)
{
    const uint64_t now = now_ns();
    const bool is_spent = hook_share_is_spent(&state->share, now, state->attached_ns != 0);
    state->share.spared_ns += state->attached_ns ? 0 : now - state->collected_ns;
    state->collected_ns = state->attached_ns ? state->collected_ns : now;
    if (is_spent != (state->attached_ns != 0))
        return;
    if (!is_spent) {
        attach(state);
        return;
    }
    detach(state);
    array_each (loop, &state->watch->loops)
        loop->ongoing.start_ns = 0;
    if (state->grid_ns)
        sampling_set_probing(state->run->sampling, true);
}

static void add_remarks(struct kernel_watch *state)
{
    hook_share_end_window(&state->share, state->run, !state->is_started);
    if (__atomic_exchange_n(&state->programs->globals->lost, 0, __ATOMIC_RELAXED))
        trace_remark(state->run->trace,
                     "there were more stalls than we could keep, so some are missing; raise --stalls");
}

static void carry_stacks(struct kernel_watch *state)
{
    array_each (follower, &state->followers) {
        struct sleeper *sleeper = &follower->sleeper;
        sleeper->stack = sleeper->copy ? run_carry_stack(state->run, sleeper->stack) : 0;
        sleeper->first_stack = sleeper->first_ns ? run_carry_stack(state->run, sleeper->first_stack) : 0;
    }
}

static void collect_reports(void *context, struct run *run, enum moment moment)
{
    struct kernel_watch *state = context;
    if (moment == MOMENT_CHUNK)
        carry_stacks(state);
    if (state->ring_changes != run->sampling->ring_changes)
        open_timers(state);
    if (moment == MOMENT_CHUNK)
        return;
    if (state->attached_ns)
        take_loops(state, is_boundary(run, moment));
    state->watch->is_word_wrong = state->programs->globals->is_word_wrong;
    if (state->programs->globals->lacks_registers)
        state->watch->fault = "it cannot find a thread's registers on this kernel";
    if (state->is_started)
        keep_to_share(state);
    else if (state->attached_ns)
        detach(state);
    if (moment == MOMENT_END)
        add_remarks(state);
}

static void start_hooks(void *context, struct run *run)
{
    struct kernel_watch *state = context;
    (void)run;
    if (!state->is_started && !state->attached_ns)
        attach(state);
    state->is_started = true;
}

/* The last collection takes what is under way, and then detaches. */
static void stop_hooks(void *context)
{
    ((struct kernel_watch *)context)->is_started = false;
}

const struct watcher bpf_watcher = { .name = "bpf",
                                     .open = open_kernel_watch,
                                     .start = start_hooks,
                                     .stop = stop_hooks,
                                     .collect = collect_reports,
                                     .close = close_kernel_watch };
