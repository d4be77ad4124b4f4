#include "source/naming.h"

#include "base/clock.h"
#include "base/number.h"

/* For inlined frames, from the window's end. Where our work is stretched for longer, they get a last spell too. */
#define DEADLINE_NS (1500 * NS_PER_MS)
#define UNSTRETCHED_NS (500 * NS_PER_MS)
#define STEP_NS (300 * NS_PER_MS)

/* With less idle time than this on every CPU, a thread at idle priority would hardly run before the deadline.
 * Then DWARF gets this much of each CPU, in slices. */
#define USABLE_IDLE_PERCENT 10.0
#define BUSY_CPU_NS (15 * NS_PER_MS)

/* Of a thread's time. Less can move no state by more than that, nor make a finding. */
#define KERNEL_PERCENT 2.0
#define NOTABLE_PERCENT 1.0

static bool is_in_kernel(const struct stacks *stacks, uint32_t index)
{
    const struct stack *stack = stacks_get(stacks, index);
    return stack->depth && stacks->modules.items[stacks->locations.items[stack->locations[0]].module].kernel;
}

/* Listing the kernel's names costs more than all the rest of a short run. */
static bool needs_kernel_names(const struct symbolizer *symbolizer, const struct trace *trace, uint64_t least_samples)
{
    if (symbolizer_has_kernel_names(symbolizer))
        return true;
    scoped_free uint64_t(*counts)[2] = calloc(trace->threads.count, sizeof *counts);
    const double due = seconds_of(trace_length_ns(trace)) * trace->frequency_hz;
    uint64_t stalled_ns = 0;
    if (!counts)
        return true;
    trace_each_event (counted, trace) {
        if (counted->kind == EVENT_SAMPLE)
            counts[counted->thread][is_in_kernel(&trace->stacks, counted->stack)] += counted->count;
        stalled_ns +=
            counted->kind == EVENT_STALL_STACK && is_in_kernel(&trace->stacks, counted->stack) ? counted->count : 0;
        stalled_ns += counted->kind == EVENT_STALL_SLEEP ? counted->longest_ns : 0;
    }
    /* They tell a stall in page faults from one in a system call, and what a blocked one waited for. */
    if (stalled_ns >= 2 * NS_PER_MS)
        return true;
    for (size_t i = 0; i < trace->threads.count; i++)
        if (counts[i][1] >= least_samples &&
            percent_of((double)counts[i][1], fmax(trace->threads.items[i].profiled ? due : 0,
                                                  (double)(counts[i][0] + counts[i][1]))) >= KERNEL_PERCENT)
            return true;
    return false;
}

int name_during_window(struct symbolizer *symbolizer, const struct trace *trace, struct pacer *pacer, sk_error *error)
{
    /* The first few samples say little of the share. */
    const uint64_t sure_samples = 20;
    if (pacer->tenancy != TENANCY_OWN)
        return 0;
    const bool with_kernel = needs_kernel_names(symbolizer, trace, sure_samples);
    const int64_t left =
        symbolizer_name_functions(symbolizer, with_kernel ? KERNEL_NAMES_NOW : KERNEL_NAMES_LATER, error);
    struct allowance allowance = { .budget = symbolizer->options.budget, .deadline_ns = now_ns() + STEP_NS };
    if (left || allowance.budget->degradations)
        return left < 0 ? -1 : 0;
    return symbolizer_name_inlines(symbolizer, NULL, INLINES_CHEAP, &allowance, error);
}

int name_rolling_window(struct symbolizer *symbolizer, struct pacer *pacer, sk_error *error)
{
    if (symbolizer_name_functions(symbolizer, KERNEL_NAMES_NOW, error) < 0)
        return -1;
    struct allowance allowance = { .budget = symbolizer->options.budget, .deadline_ns = now_ns() + STEP_NS };
    return pacer->tenancy == TENANCY_OWN ? symbolizer_name_inlines(symbolizer, NULL, INLINES_CHEAP, &allowance, error)
                                         : 0;
}

/* A stall's stack counts as a sample for each of its milliseconds. */
static double weight_of(const struct event *event)
{
    return event_has_stack(event) ? (double)event->count / (event->kind == EVENT_STALL_STACK ? (double)NS_PER_MS : 1)
                                  : 0;
}

static double total_weight(const struct trace *trace)
{
    double total = 0;
    trace_each_event (event, trace)
        total += weight_of(event);
    return total;
}

static void add_weight(const struct stacks *stacks, uint32_t index, double percent, double *weights)
{
    const struct stack *stack = stacks_get(stacks, index);
    for (uint32_t i = 0; i < stack->depth; i++)
        weights[stack->locations[i]] += percent;
}

static double *weigh_locations(const struct trace *trace)
{
    const struct stacks *stacks = &trace->stacks;
    const double total = total_weight(trace);
    double *weights = calloc(stacks->locations.count + 1, sizeof *weights);
    if (!weights)
        return NULL;
    trace_each_event (event, trace)
        if (event_has_stack(event))
            add_weight(stacks, event->stack, percent_of(weight_of(event), total), weights);
    return weights;
}

static double percent_without_inlines(const struct symbolizer *symbolizer, const struct trace *trace)
{
    double all = 0;
    double lacking = 0;
    trace_each_event (counted, trace) {
        if (counted->kind != EVENT_SAMPLE)
            continue;
        const struct stack *stack = stacks_get(&trace->stacks, counted->stack);
        bool lacks = false;
        for (uint32_t i = 0; i < stack->depth && !lacks; i++)
            lacks = symbolizer_lacks_inlines(symbolizer, stack->locations[i]);
        all += (double)counted->count;
        lacking += lacks ? (double)counted->count : 0;
    }
    return percent_of(lacking, all);
}

struct inline_job {
    struct symbolizer *symbolizer;
    const double *weights;
    enum inline_scope scope;
    struct allowance allowance;
    int result;
    sk_error *error;
};

static void run_inline_job(void *context)
{
    struct inline_job *job = context;
    job->result = symbolizer_name_inlines(job->symbolizer, job->weights, job->scope, &job->allowance, job->error);
}

static void schedule(struct inline_job *job, struct pacer *pacer)
{
    if (pacer->tenancy == TENANCY_OWN) {
        run_inline_job(job);
    } else if (pacer_idle_percent(pacer) >= USABLE_IDLE_PERCENT) {
        job->allowance.deadline_ns = least_of(job->allowance.deadline_ns, now_ns() + DEADLINE_NS);
        pacer_run_idle(pacer, job->allowance.deadline_ns, run_inline_job, job);
    } else {
        job->scope = INLINES_PROGRAM;
        job->allowance.cpu_deadline_ns =
            clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + BUSY_CPU_NS * (uint64_t)hwloc_bitmap_weight(pacer->cpus);
        run_inline_job(job);
    }
}

static int name_inlines(struct symbolizer *symbolizer, struct trace *trace, struct pacer *pacer, struct inline_job job)
{
    struct budget *budget = symbolizer->options.budget;
    scoped_free double *weights = allocated(weigh_locations(trace), job.error);
    if (!weights)
        return -1;
    job.weights = weights;
    /* They are the first thing to go. With no time at all, the job only finds out which modules have any. */
    if (budget->degradations)
        job.allowance.deadline_ns = 1;
    schedule(&job, pacer);
    const double lacking = percent_without_inlines(symbolizer, trace);
    if (lacking >= NOTABLE_PERCENT && (budget->degradations || !job.allowance.lacked_time))
        budget_degrade(budget, DEGRADE_INLINES);
    else if (lacking >= NOTABLE_PERCENT)
        trace_remark(trace,
                     "some functions are shown without their inlined frames or lines, %s; to add them, record "
                     "with -o FILE.shardprof and give 'report' the program as --debug-file",
                     pacer->tenancy == TENANCY_OWN ? "which would take too long to read" : "to spare the shards' CPUs");
    return job.result;
}

int name_after_window(struct symbolizer *symbolizer, struct trace *trace, struct pacer *pacer, bool more_windows,
                      sk_error *error)
{
    const uint64_t start_ns = now_ns();
    const bool borrows = pacer->tenancy != TENANCY_OWN;
    const uint64_t deadline_ns = most_of(start_ns + DEADLINE_NS, pacer->stretch_until_ns + UNSTRETCHED_NS);
    const int64_t left = symbolizer_name_functions(
        symbolizer,
        symbolizer->options.shows_kernel || needs_kernel_names(symbolizer, trace, 1) ? KERNEL_NAMES_NOW
                                                                                     : KERNEL_NAMES_NOT_NEEDED,
        error);
    if (left > 0)
        budget_degrade(symbolizer->options.budget, DEGRADE_NAMES);
    if (left < 0 || (more_windows && borrows))
        return left < 0 ? -1 : 0;
    const struct inline_job job = {
        .symbolizer = symbolizer,
        .scope = more_windows ? INLINES_CHEAP : INLINES_ALL,
        .allowance = { .budget = symbolizer->options.budget,
                       .deadline_ns = more_windows ? start_ns + STEP_NS : deadline_ns },
        .error = error,
    };
    return name_inlines(symbolizer, trace, pacer, job);
}
