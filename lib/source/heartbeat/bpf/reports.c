#include "source/heartbeat/bpf/reports.h"

#include "base/clock.h"
#include "base/number.h"

/* If a stall began before we looked, and ended sooner than this after, the loop may have been asleep until then. */
#define UNWATCHED_NS (15 * NS_PER_MS)

static struct stall_record record_of(struct kernel_watch *state, uint32_t index, const struct turn *turn,
                                     uint64_t end_ns)
{
    struct stall_record stall = { .loop = index,
                                  .start_ns = turn->start_ns,
                                  .end_ns = end_ns,
                                  .seen_ns = has_word(&state->watch->loops.items[index]) ? turn->seen_ns : end_ns,
                                  .followed_ns = less_or_zero(end_ns, most_of(turn->start_ns, state->attached_ns)),
                                  .blocked_ns = turn->blocked_ns,
                                  .waited_ns = turn->waited_ns,
                                  .throttled_ns = turn->throttled_ns,
                                  .unseen_ns = turn->unseen_ns,
                                  .rival = party_of(state->run->trace, &turn->rival) };
    /* A CPU that is idle, and yet does not start it, stands still. */
    if (turn->rival.is_idle) {
        stall.unseen_ns += stall.waited_ns;
        stall.waited_ns = 0;
    }
    if (stall.followed_ns < UNWATCHED_NS && !stall.blocked_ns)
        stall.start_ns = most_of(stall.start_ns, state->attached_ns);
    sleeper_explain(&state->followers.items[index].sleeper, state->run, turn->start_ns, &stall);
    return stall;
}

static void take_stall(struct kernel_watch *state, const struct stall_report *report)
{
    const struct turn *turn = &report->turn;
    const uint64_t least_ns = state->watch->least_ns;
    const uint64_t doubt_ns = less_or_zero(report->latest_end_ns, turn->seen_ns);
    /* A word that was fresh at the look is from a loop that turns fast, and not from the first turn after the stall. */
    const bool is_sharp = state->watch->loops.items[report->head.loop].kind != BEAT_CLOCK ||
                          less_or_zero(report->looked_ns, report->latest_end_ns) > doubt_ns / 4;
    const uint64_t end_ns =
        is_sharp ? report->latest_end_ns : most_of(report->latest_end_ns - doubt_ns / 2, turn->start_ns + least_ns);
    const struct stall_record stall = record_of(state, report->head.loop, turn, end_ns);
    if (stall.followed_ns && stall.end_ns >= stall.start_ns + least_ns)
        (void)array_add(&state->watch->stalls, stall);
}

int reports_take(void *context, void *report, size_t bytes)
{
    struct kernel_watch *state = context;
    const struct sleep *sleep = report;
    if (sleep->head.kind == REPORT_STALL)
        take_stall(state, report);
    else
        sleeper_add(&state->followers.items[sleep->head.loop].sleeper, state->watch, state->run, state->grid_ns,
                    sleep->times, sleep, bytes);
    pacer_yield();
    return 0;
}

/* The loop may move on while we read, so its state is read twice. */
void reports_take_present(struct kernel_watch *state, uint32_t index, uint64_t now)
{
    const volatile struct loop *shared = &state->programs->loops[index];
    struct watched_loop *watched = &state->watch->loops.items[index];
    const struct loop loop = *shared;
    struct turn turn = loop.turn;
    const bool is_woken = loop.woken_ns > loop.since_ns;
    const uint64_t ready_ns = least_of(loop.state < LOOP_BLOCKED ? loop.since_ns : is_woken ? loop.woken_ns : now, now);
    watched->ongoing.start_ns = 0;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (!loop.is_active || loop.state == LOOP_UNKNOWN || shared->since_ns != loop.since_ns ||
        shared->state != loop.state)
        return;
    if (loop.state >= LOOP_BLOCKED)
        sleeper_add(&state->followers.items[index].sleeper, state->watch, state->run, state->grid_ns,
                    (struct sleep_times){ loop.since_ns, ready_ns,
                                          loop.state == LOOP_BLOCKED && loop.is_loop ? turn.start_ns : 0 },
                    &state->programs->sleeps[index], sizeof(struct sleep));
    if (loop.state == LOOP_RESTING)
        turn = (struct turn){ .start_ns = ready_ns };
    turn.blocked_ns += loop.state == LOOP_BLOCKED ? less_or_zero(ready_ns, loop.since_ns) : 0;
    if (loop.state > LOOP_RUNNING) {
        const bool is_throttled = loop.state >= LOOP_BLOCKED ? loop.is_woken_throttled : loop.state == LOOP_THROTTLED;
        *(is_throttled ? &turn.throttled_ns : &turn.waited_ns) += now - ready_ns;
        turn.rival = loop.state == LOOP_RUNNABLE && now - ready_ns > turn.longest_wait_ns ? loop.successor : turn.rival;
    }
    if (loop.state > LOOP_RUNNING || !has_word(watched))
        turn.seen_ns = now;
    if (loop.is_loop && turn.start_ns && turn.seen_ns >= turn.start_ns + state->watch->least_ns / 2)
        watched->ongoing = record_of(state, index, &turn, turn.seen_ns);
}

void reports_take_workers(struct kernel_watch *state, size_t index, uint64_t from_ns)
{
    const struct loop *loop = &state->programs->loops[index];
    struct follower *follower = &state->followers.items[index];
    struct run *run = state->run;
    const uint64_t waits = loop->worker_waits;
    const uint64_t wait_ns = loop->worker_wait_ns;
    char name[COMM_BYTES + QUEUE_NAME_BYTES + 2];
    if (waits == follower->worker_waits)
        return;
    snprintf(name, sizeof name, "%.*s-%.*s", COMM_BYTES, loop->worker.comm, QUEUE_NAME_BYTES, loop->worker_queue);
    const struct labels labels = { { { "name", name } } };
    const int32_t id = (int32_t)follower->sleeper.thread;
    trace_add_rise(run->trace, THREAD_WORKER_WAIT, id, &labels, from_ns, run->moment_ns,
                   (double)(wait_ns - follower->worker_wait_ns));
    trace_add_rise(run->trace, THREAD_WORKER_WAITS, id, &labels, from_ns, run->moment_ns,
                   (double)(waits - follower->worker_waits));
    trace_add_point(run->trace, THREAD_WORKER, id, &labels, run->moment_ns, loop->worker.pid);
    follower->worker_waits = waits;
    follower->worker_wait_ns = wait_ns;
}
