/* Rules for what keeps a shard from its work. Each takes the place of "pegged" when it explains much of it. */
#include "rules/wording.h"

#include "analysis/callers.h"
#include "analysis/culprits.h"

/* A shard that never leaves a task is never asleep in the reactor. */
#define STUCK_SLEEP_LIMIT_PERCENT 10.0

/* One sleep that covers this much of the window covers it all, but for the time between polls. */
#define WHOLE_WINDOW_FRACTION 0.95

#define SURE_SAMPLES 1000
#define STUCK_MS 2000.0

/* A shard that runs this much more than it counts as busy is spinning when idle, and so has no reason to sleep. */
#define SPINNING_POINTS 20.0
#define BLOCKED_PERCENT 5.0
/* Higher, since without polls of the sleeps it is only inferred. */
#define INFERRED_BLOCKED_PERCENT 10.0
#define BLOCKED_EPISODE_MS 100.0

/* Below this, a shard that shares its CPU loses too little to matter. */
#define STARVED_PERCENT 10.0
/* A pegged shard that waits less would likely be pegged on a whole CPU too. */
#define DECISIVE_STARVED_PERCENT 40.0

/* The stall that was going on when the window ended, if it is at least that long; else NULL. */
static const struct stall *ongoing_stall(const struct shard_ledger *shard, double least_ms)
{
    const struct stall *last = shard->stalls.count ? array_last(&shard->stalls) : NULL;
    return last && last->ongoing && last->length_ms >= least_ms ? last : NULL;
}

/* Samples cannot tell one task from many of the same kind, so the application must also have stood still. */
static bool stays_in_one_task(const struct window *window, const struct shard_ledger *shard)
{
    /* An overloaded node answers slowly, while its loops still turn. */
    if (shard->has_heartbeat && !ongoing_stall(shard, window_seconds(window) * 1000 * WHOLE_WINDOW_FRACTION))
        return false;
    return shard->only_task && shard->time[STATE_SLEEPING] < STUCK_SLEEP_LIMIT_PERCENT &&
           ((window_first_scrape(window) == SCRAPE_HUNG && window_last_scrape(window) == SCRAPE_HUNG) ||
            window_rise(window, SHARD_TASKS, shard->thread->shard) == 0);
}

/* One stuck shard hangs the endpoint for all. A shard that is merely pegged leaves its tasks for about one sample in
 * two hundred, so with several suspects it takes many samples to tell which it is. */
static bool is_one_of_several(const struct ledger *ledger, const struct shard_ledger *shard)
{
    size_t suspects = 0;
    array_each (other, &ledger->shards)
        suspects += other->only_task ||
                    (other->blocks.count && other->blocks.items[0].percent > 100 - STUCK_SLEEP_LIMIT_PERCENT);
    return !shard->has_heartbeat && suspects > 1 && shard->samples < SURE_SAMPLES &&
           window_last_scrape(ledger->window) == SCRAPE_HUNG;
}

static const struct block *longest_block(const struct shard_ledger *shard)
{
    const struct block *longest = NULL;
    array_each (block, &shard->blocks)
        if (!longest || block->longest_ms > longest->longest_ms)
            longest = block;
    return longest;
}

static const char *block_text(struct rule_context *context, const struct block *block)
{
    scoped_text struct text where = { 0 };
    describe_block(&where, block);
    return finding_printf(context, "%s", text_string(&where));
}

static bool sleeps_throughout(const struct window *window, const struct shard_ledger *shard)
{
    const struct block *block = longest_block(shard);
    return block && window_seconds(window) >= 1 &&
           block->longest_ms >= window_seconds(window) * 1000 * WHOLE_WINDOW_FRACTION;
}

bool shard_is_stuck(const struct ledger *ledger, const struct shard_ledger *shard)
{
    return thread_is_stopped(ledger->window, shard->thread) || ongoing_stall(shard, STUCK_MS) ||
           sleeps_throughout(ledger->window, shard) ||
           (stays_in_one_task(ledger->window, shard) && !is_one_of_several(ledger, shard));
}

static const char keep_the_stack[] = "keep this stack and the application's log for the bug report; if the task does "
                                     "not end, drain and restart the node";

/* Tells who holds up the shard's write, where that is known, in place of where the write is. Else false. */
static bool name_reader(struct rule_context *context, struct finding *finding, const char *trouble)
{
    const struct window *window = context->ledger->window;
    const struct block *block = longest_block(context->shard);
    const struct series *reader = NULL;
    series_each_of (series, &window->trace->series, context->shard->thread - window->threads.items)
        if (series_is(series, THREAD_READER) &&
            window_summary(window, THREAD_READER, series->id, series->labels)->points)
            reader = series;
    if (!reader || !block || !block->file)
        return false;
    const double pid = window_summary(window, THREAD_READER, reader->id, reader->labels)->last;
    const char *name = series_label(reader, "name");
    const bool is_stopped = *series_label(reader, "state");
    finding->message =
        finding_printf(context, "%s %s: it waits to write to %s, and the reader, %s (pid %.0f), %s.", context->label,
                       trouble, block->file, name, pid, is_stopped ? "is stopped" : "does not keep up");
    finding->advice =
        is_stopped
            ? finding_printf(context, "mend the reader, and the node goes on: kill -CONT %.0f", pid)
            : finding_printf(context,
                             "mend the reader, and the node goes on: see what holds up pid %.0f, such as a full disk",
                             pid);
    finding_add_text(finding, "reader", name);
    finding_add_number(finding, "reader_pid", pid);
    finding_add_text(finding, "culprit", name);
    finding_add_number(finding, "culprit_pid", pid);
    return true;
}

static void add_stuck(struct rule_context *context, const struct stall *stall)
{
    const char *stack = stall->cause == STALL_BLOCKED && stall->detail && stall->stack
                            ? finding_printf(context, "asleep in %s, called by %s", stall->detail, stall->stack)
                        : stall->cause < STALL_STARVED ? stall->stack
                                                       : NULL;
    const bool is_in_task = stack && (stall->cause == STALL_TASK || stall->cause == STALL_BLOCKED);
    struct finding *finding =
        finding_add(context, SK_CRITICAL,
                    finding_printf(context, "%s has served nothing for %.1f s, %s%s.", context->label,
                                   stall->length_ms / 1000, is_in_task ? "and is still in one task: " : "",
                                   is_in_task ? stack : describe_stall(context, stall)),
                    stack ? keep_the_stack : follow_up_command(context, "-d 10"));
    finding->explained = 100;
    finding_add_number(finding, "seconds", stall->length_ms / 1000);
    finding_add_number(finding, "samples", (double)context->shard->samples);
    finding_add_text(finding, "cause", stall_cause_name(stall->cause));
    finding_add_text(finding, "stack", stack);
    if (stall->cause == STALL_BLOCKED &&
        !name_reader(context, finding,
                     finding_printf(context, "has served nothing for %.1f s", stall->length_ms / 1000)))
        name_culprit(context, finding, stall);
}

static const char *check_stuck(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    const double seconds = window_seconds(context->ledger->window);
    const struct block *block = longest_block(shard);
    if (thread_is_stopped(context->ledger->window, shard->thread)) {
        finding_add(
            context, SK_CRITICAL,
            finding_printf(context, "%s is stopped, by a signal or a debugger, and serves nothing.", context->label),
            finding_printf(context, "see who stopped it; kill -CONT %d lets it go on", shard->thread->pid))
            ->explained = 100;
        return NULL;
    }
    if (ongoing_stall(shard, STUCK_MS)) {
        add_stuck(context, ongoing_stall(shard, STUCK_MS));
        return NULL;
    }
    const bool asleep = sleeps_throughout(context->ledger->window, shard);
    if (!asleep && !stays_in_one_task(context->ledger->window, shard))
        return shard->only_task && shard->load >= context->thresholds.pegged_percent && isnan(shard->counter_load) &&
                       !shard->has_heartbeat
                   ? "without metrics, one long task looks like many short ones"
                   : NULL;
    if (!shard_is_stuck(context->ledger, shard)) {
        finding_add(context, SK_WARNING,
                    finding_printf(context,
                                   "%s may be the one that is stuck, in %s, but there are too few samples to be sure.",
                                   context->label, shard->only_task),
                    follow_up_command(context, "-d 10"))
            ->explained = 100;
        return NULL;
    }
    const char *stack = asleep ? finding_printf(context, "asleep in %s", block_text(context, block)) : shard->only_task;
    struct finding *finding =
        finding_add(context, SK_CRITICAL,
                    finding_printf(context, "%s has been in one task for all %.1f s and serves nothing else: %s.",
                                   context->label, seconds, stack),
                    keep_the_stack);
    finding->explained = 100;
    finding_add_number(finding, "seconds", seconds);
    finding_add_number(finding, "samples", (double)shard->samples);
    finding_add_text(finding, "stack", stack);
    if (asleep)
        name_reader(context, finding, finding_printf(context, "has served nothing for all %.1f s", seconds));
    return NULL;
}

const struct rule stuck_rule = {
    .id = "stuck",
    .traits = { .course = COURSE_ONE_STALL, .names_state = true },
    .harm = HARM_ALWAYS,
    .scope = SCOPE_SHARD,
    .check = check_stuck,
    .watched = true,
    .needs = NEED_KERNEL_COUNTERS,
    .needs_to_pass = NEED_SAMPLES | NEED_RULES,
    .replaces = SYMPTOM_LOAD | SYMPTOM_DELAYS,
};

/* These name no open file, or one that is gone by the time that we look. */
static bool waits_for_file_system(const char *call)
{
    return pattern_list_matches("open*, close*, unlink*, rename*, mkdir*, rmdir*, link*, io_submit*", call);
}

static const char *advise_on_block(struct rule_context *context, const struct block *block)
{
    if (!block)
        return "run shardprof as root to see the call and its caller";
    if (equal(block->call, "stopped"))
        return finding_printf(context, "see who stopped it, a debugger perhaps; kill -CONT %d lets it go on",
                              context->shard->thread->pid);
    if (equal(block->call, "page fault"))
        return "look for swapping, or for a mapped file that is read from disk";
    if (!block->file && waits_for_file_system(block->call))
        return "see why the file system is slow: its disk, or an I/O limit on the cgroup";
    return block->file && *block->file == '/'
               ? finding_printf(context, "see what is slow behind %s: its disk, or whoever reads it",
                                shell_word(&context->findings->strings, block->file))
               : advise_ticket(context, "--class stalls");
}

static bool is_blocked_in(const struct stall *stall, const void *call)
{
    return stall->cause == STALL_BLOCKED && stall->detail == call;
}

static const char *check_blocked(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    const double least_percent = context->thresholds.counters_only ? INFERRED_BLOCKED_PERCENT : BLOCKED_PERCENT;
    const bool spins = context->thresholds.counters_only && shard->running >= shard->counter_load + SPINNING_POINTS;
    const double blocked =
        fmax(shard->time[STATE_BLOCKED], spins ? fmin(shard->time[STATE_SLEEPING], shard->counter_load) : (double)NAN);
    const struct block *longest = longest_block(shard);
    if (thread_is_stopped(context->ledger->window, shard->thread) && !context->thresholds.counters_only)
        return NULL;
    if (!(blocked >= least_percent) && !(longest && longest->longest_ms >= BLOCKED_EPISODE_MS))
        return NULL;
    const struct block *block = longest && blocked >= least_percent ? &shard->blocks.items[0] : longest;
    scoped_text struct text message = { 0 };
    text_add(&message, "%s is blocked %.0f%% of the time", context->label, blocked);
    if (!block)
        text_add(&message, ": the application counts it busy while the kernel has it asleep");
    else if (block->longest_ms > 0)
        text_add(&message, ", for up to %.0f ms at once, in %s", block->longest_ms, block_text(context, block));
    else
        text_add(&message, ", in many short sleeps in %s", block_text(context, block));
    struct finding *finding = finding_add(context, SK_WARNING, finding_printf(context, "%s.", text_string(&message)),
                                          advise_on_block(context, block));
    finding->explained = blocked;
    finding_add_number(finding, "blocked", blocked);
    if (!block)
        return NULL;
    if (shard_contends(context->ledger, shard) && shard->overheads[OVERHEAD_LOCK].asleep >= blocked - least_percent / 2)
        finding->told_by = "lock-contention";
    finding_add_number(finding, "longest_ms", longest->longest_ms > 0 ? round(longest->longest_ms) : (double)NAN);
    finding_add_text(finding, "call", block->call);
    finding_add_text(finding, "file", block->file);
    finding_add_text(finding, "caller", block->caller);
    finding_add_text(finding, "stack", block->stack);
    const struct stall held = main_holdup(shard, is_blocked_in, block->call);
    if (block != longest ||
        !name_reader(context, finding, finding_printf(context, "is blocked %.0f%% of the time", blocked)))
        name_culprit(context, finding, &held);
    /* Where most of it is the one sleep in which it is stuck, that says it all. */
    if (!finding->told_by && shard_is_stuck(context->ledger, shard) &&
        longest->longest_ms >= blocked * window_seconds(context->ledger->window) * 10 / 2)
        finding->told_by = "stuck";
    return NULL;
}

const struct rule blocked_rule = {
    .id = "blocked",
    .traits = { .course = COURSE_EPISODES, .names_state = true },
    .harm = HARM_BEFORE_READING,
    .scope = SCOPE_SHARD,
    .check = check_blocked,
    .needs = NEED_KERNEL_COUNTERS,
    .needs_to_pass = NEED_SLEEPS,
    .replaces = SYMPTOM_LOAD | SYMPTOM_DELAYS,
    .watched = true,
};

static const char *describe_intruder(struct rule_context *context, const struct intruder *intruder)
{
    if (!intruder->pid)
        return finding_printf(context, "tasks outside this PID namespace take %.0f%% of its CPU", intruder->percent);
    if (intruder->processes > 1)
        return finding_printf(context, "%u processes named %s (the busiest is pid %d) take %.0f%% of its CPU",
                              intruder->processes, intruder->name, intruder->pid, intruder->percent);
    const bool own = intruder->pid == context->shard->thread->pid;
    return finding_printf(context, "%s%s (pid %d) takes %.0f%% of its CPU", own ? "its own process's thread " : "",
                          intruder->name, intruder->pid, intruder->percent);
}

static const char *advise_on_intruder(struct rule_context *context, const struct intruder *intruder)
{
    if (!intruder)
        return "run shardprof as root to name the other tasks";
    if (!intruder->pid)
        return "run shardprof on the host to name them";
    if (intruder->pid == context->shard->thread->pid)
        return "give the process as many CPUs as it has busy threads, or run fewer of them";
    return finding_printf(context, "move it off the shards' CPUs (taskset -acp CPUS %d), or stop it", intruder->pid);
}

static const char *check_starved(struct rule_context *context)
{
    const struct shard_ledger *shard = context->shard;
    double seen = 0;
    array_each (intruder, &shard->intruders)
        seen += intruder->percent;
    /* Waiting on a CPU that was watched and had no one else on it has some other cause. */
    if (!(shard->intruder_wait >= STARVED_PERCENT) || (shard->intruders_known && seen < shard->intruder_wait / 2))
        return NULL;
    const struct intruder *intruder = shard->intruders.count ? &shard->intruders.items[0] : NULL;
    const bool may_be_quota = !context->ledger->quota.known;
    struct finding *finding = finding_add(
        context, SK_WARNING,
        finding_printf(context, "%s waits for a CPU %.0f%% of the time: %s.%s", context->label, shard->queued,
                       intruder ? describe_intruder(context, intruder) : "other tasks have it",
                       may_be_quota ? " Its cgroup could not be read, and a CPU quota would look the same." : ""),
        finding_printf(context, "%s%s", may_be_quota ? "see whether it has a CPU limit; if not, " : "",
                       advise_on_intruder(context, intruder)));
    finding->explained = shard->queued;
    finding->yields_advice =
        shard->queued < DECISIVE_STARVED_PERCENT && shard->load >= context->thresholds.pegged_percent;
    finding_add_number(finding, "waiting", shard->time[STATE_WAITING]);
    if (intruder) {
        finding_add_text(finding, "intruder", intruder->name);
        finding_add_number(finding, "intruder_pid", intruder->pid ? intruder->pid : (double)NAN);
        finding_add_number(finding, "intruder_share", intruder->percent);
    }
    return NULL;
}

const struct rule starved_rule = {
    .id = "starved",
    .traits = { .names_state = true },
    .harm = HARM_BEFORE_READING,
    .scope = SCOPE_SHARD,
    .check = check_starved,
    .needs = NEED_KERNEL_COUNTERS,
    .replaces = SYMPTOM_LOAD | SYMPTOM_DELAYS,
};
