/* Stack samples, on and off the CPU: when they are collected and named, and what happens when memory gets short. */
#include "source/source.h"

#include "base/clock.h"
#include "source/naming.h"
#include "source/own_cost.h"
#include "source/sampling.h"

struct samples {
    struct sampling *sampling;
    uint64_t looked_ns; /* at the headroom */
    bool out_of_memory;
    bool stopped;
};

static int open_samples(void *state, struct run *run)
{
    struct samples *samples = state;
    struct trace *trace = run->trace;
    const struct plan_extras *extras = &run->plan->extras;
    sk_error cause;
    array_each (thread, &trace->threads)
        thread->sampled = thread->profiled || (thread->role == ROLE_SHARD && run->plan->surveyed &&
                                               cpus_has(run->plan->surveyed, thread->shard));
    budget_look(extras->budget, NULL);
    samples->looked_ns = now_ns();
    run->sampling = samples->sampling = sampling_start(run->target, run->plan, trace, &cause);
    if (samples->sampling && run->paused)
        sampler_pause(samples->sampling->sampler, true);
    if (samples->sampling) {
        run_log(run, "%s at %u Hz with %u bytes of stack, %s kernel frames; %d CPUs are watched",
                trace->event ? trace->event : "cpu-clock", trace->frequency_hz, trace->stack_bytes,
                trace->kernel_hidden ? "without" : "with", hwloc_bitmap_weight(trace->watched_cpus));
        run_log(run, "an interrupt takes %.1f us, and %.1f us with a sample",
                (double)samples->sampling->ingest.interrupt_costs.bare_ns / 1000,
                (double)samples->sampling->ingest.interrupt_costs.sample_ns / 1000);
        return 0;
    }
    run_log(run, "%s", cause.message);
    /* These runs are for the samples. */
    if (trace->event || trace->whole_tree || extras->is_paused)
        return fail(run->error, cause.status, "%s", cause.message);
    if (cause.status == SK_NO_MEMORY)
        for (enum degradation degradation = DEGRADE_NAMES; degradation <= DEGRADE_SAMPLES; degradation++)
            budget_degrade(extras->budget, degradation);
    else
        trace_remark(trace, "%s", cause.message);
    trace->frequency_hz = trace->stack_bytes = 0;
    array_each (thread, &trace->threads)
        thread->sampled = false;
    return SOURCE_UNUSED;
}

/* Memory may get short after we have begun. The report needs about as much again as the trace takes. */
static void check_memory(struct samples *samples, struct run *run)
{
    struct budget *budget = run->plan->extras.budget;
    samples->looked_ns = run->moment_ns;
    budget_look(budget, NULL);
    if (budget_room(budget) > trace_table_bytes(run->trace) + trace_item_bytes(run->trace))
        return;
    if (symbolizer_drop_inlines(&samples->sampling->ingest.symbolizer))
        budget_degrade(budget, DEGRADE_INLINES);
    else
        run->interrupted = samples->out_of_memory = true;
}

static int collect_and_name(struct samples *samples, struct run *run, sk_error *error)
{
    const struct sample_settings *settings = &run->plan->settings.samples;
    if (sampling_collect(samples->sampling, run->paused ? 0 : UINT64_MAX, error) < 0)
        return -1;
    if (run->moment_ns - samples->looked_ns >= settings->upkeep_ns) {
        check_memory(samples, run);
        if (!run->paused)
            sampling_adapt(samples->sampling, run->rules);
    }
    return samples->out_of_memory || settings->naming == NAME_FOR_RECORDING
               ? 0
               : name_during_window(&samples->sampling->ingest.symbolizer, run->trace, run->plan->extras.pacer, error);
}

static int finish(struct samples *samples, struct run *run, sk_error *error)
{
    const struct plan *plan = run->plan;
    scoped_text struct text cause = { 0 };
    if (samples->out_of_memory) {
        budget_add_cause(plan->extras.budget, &cause);
        trace_remark(run->trace, "%s, so the run ended after %.1f s; %s", text_string(&cause),
                     seconds_of(trace_length_ns(run->trace)), budget_remedy(plan->extras.budget));
    }
    if (plan->settings.samples.naming == NAME_FOR_RECORDING)
        return name_rolling_window(&samples->sampling->ingest.symbolizer, plan->extras.pacer, error);
    if (samples->stopped)
        sampling_stop(samples->sampling);
    if (plan->settings.samples.naming == NAME_AT_END)
        own_cost_spread_rest(run);
    return name_after_window(&samples->sampling->ingest.symbolizer, run->trace, plan->extras.pacer,
                             plan->settings.samples.naming == NAME_BETWEEN, error);
}

static int begin_chunk(struct samples *samples, struct run *run)
{
    struct ingest *ingest = &samples->sampling->ingest;
    array_each (episode, &ingest->episodes)
        if (episode->first_seen_ns)
            episode->sleep.stack = run_carry_stack(run, episode->sleep.stack);
    map_free(&ingest->task_by_tid);
    map_free(&ingest->name_by_tid);
    ingest->stack_limit.joined = 0;
    return sampling_change_rate(samples->sampling, run->error);
}

static int poll_samples(void *state, struct run *run, enum moment moment)
{
    struct samples *samples = state;
    switch (moment) {
    case MOMENT_START:
        samples->stopped = false;
        samples->sampling->ingest.from_ns = run->moment_ns;
        if (run->plan->extras.is_paused)
            sampler_pause(samples->sampling->sampler, false);
        return 0;
    case MOMENT_TICK:
        return collect_and_name(samples, run, run->error);
    case MOMENT_READING:
        sampling_adapt(samples->sampling, run->rules);
        return 0;
    case MOMENT_ENDING:
        /* So that the threads that they show have their counters read. */
        return run->plan->settings.samples.naming == NAME_FOR_RECORDING
                   ? collect_and_name(samples, run, run->error)
                   : sampling_collect(samples->sampling, UINT64_MAX, run->error);
    case MOMENT_STOP:
        samples->stopped = true;
        return 0;
    case MOMENT_END:
        if (run->paused)
            sampler_pause(samples->sampling->sampler, true);
        return sampling_collect(samples->sampling,
                                run->gone          ? trace_end_ns(run->trace)
                                : samples->stopped ? run->moment_ns
                                                   : UINT64_MAX,
                                run->error);
    case MOMENT_CHUNK:
        return begin_chunk(samples, run);
    case MOMENT_REPORT:
        return finish(samples, run, run->error);
    default:
        return 0;
    }
}

static void close_samples(void *state)
{
    const struct samples *samples = state;
    sampling_free(samples->sampling);
}

const struct source samples_source = { .name = "samples",
                                       .state_bytes = sizeof(struct samples),
                                       .open = open_samples,
                                       .poll = poll_samples,
                                       .close = close_samples };
