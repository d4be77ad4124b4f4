#include "source/sampling.h"

#include "base/clock.h"
#include "base/number.h"

/* Rings for other events than time are sized for this rate. */
#define EVENT_RING_HZ 4000
#define LOCKED_BUDGET_BYTES ((size_t)64 << 20)

/* Of the memory budget: for unwinding and the first stacks; and what rings leave for names before they take more
 * than their least. */
#define SAMPLING_BYTES (3 * MIB / 2)
#define NAMES_BYTES (8 * MIB)
/* Where memory makes rings small, the rate is lowered until they hold this much of a second. */
#define LEAST_RING_SECONDS 0.03
/* Well within what the reader of recordings takes. */
#define MOST_STACK_BYTES (96 * MIB)

/* Of a process without shards: this many threads are followed from the start, and further ones once they run. */
#define FOLLOWED_AT_ONCE 16
#define FOLLOWED_LIMIT 512

/* At a lower rate, a short stall would get no sample without a boost. */
#define ENOUGH_HZ 450

static struct ring_request request_for(const struct sampling *sampling, const struct trace_thread *thread)
{
    const uint32_t rate = sampling->trace->event ? EVENT_RING_HZ : sampling->trace->frequency_hz;
    return (struct ring_request){
        .tid = -1,
        .cpu = -1,
        .event = sampling->trace->event ? &sampling->plan->event : NULL,
        .frequency_hz = (thread && thread->profiled) || rate < sampling->survey_hz ? rate : sampling->survey_hz,
        .stack_bytes = thread ? sampling->trace->stack_bytes : 0,
        .user_only = sampling->trace->kernel_hidden,
        .with_births = thread && sampling->ingest.lends_to_children,
        .is_read_seldom = sampling->plan->settings.samples.is_read_seldom && rate <= SURVEY_FREQUENCY_HZ,
        .budget_bytes = sampling->ring_budget_bytes
    };
}

static int add_ring(struct sampling *sampling, const struct ring_request *request, sk_error *error)
{
    struct budget *budget = sampling->plan->extras.budget;
    if (budget_room(budget) < ring_size_for(request))
        return fail(error, SK_NO_MEMORY, "there is no memory for more rings; %s", budget_remedy(budget));
    const int result = sampler_add(sampling->sampler, request, error);
    sampling->ring_changes += result == 0 && request->stack_bytes;
    budget->ring_bytes = sampler_ring_bytes(sampling->sampler);
    return result;
}

/* Without a `thread`, only to see who runs there. */
static bool watch_cpu(struct sampling *sampling, int cpu, const struct trace_thread *thread)
{
    if (sampling->trace->event)
        return false;
    if (cpus_has(thread ? sampling->stack_cpus : sampling->trace->watched_cpus, cpu))
        return true;
    struct ring_request request = request_for(sampling, thread);
    request.cpu = cpu;
    sk_error error;
    if (sampling->cpus_denied || add_ring(sampling, &request, &error) < 0) {
        sampling->cpus_denied = sampling->cpus_denied || error.status == SK_DENIED;
        return false;
    }
    hwloc_bitmap_set(sampling->trace->watched_cpus, (unsigned)cpu);
    if (thread)
        hwloc_bitmap_set(sampling->stack_cpus, (unsigned)cpu);
    return true;
}

/* In user mode alone, if that is all we may have. */
static int add_event(struct sampling *sampling, struct ring_request request, sk_error *error)
{
    if (add_ring(sampling, &request, error) == 0)
        return 0;
    if (error->status != SK_DENIED || request.user_only)
        return -1;
    request.user_only = true;
    if (add_ring(sampling, &request, error) < 0)
        return -1;
    sampling->trace->kernel_hidden = true;
    return 0;
}

static int follow(struct sampling *sampling, struct trace_thread *thread, sk_error *error)
{
    struct ring_request request = request_for(sampling, thread);
    request.tid = thread->tid;
    return map_put(&sampling->ingest.followed, (uint64_t)thread->tid, 0) ? add_event(sampling, request, error)
                                                                         : fail_memory(error);
}

/* An inherited event can have a ring only on one CPU. */
static int follow_tree(struct sampling *sampling, sk_error *error)
{
    hwloc_const_bitmap_t online = sampling->target->host->online;
    if (!online)
        return fail(error, SK_SYSTEM, "the online CPUs are unknown; mount /sys");
    sampling->ingest.adopts_threads = true;
    cpus_each (cpu, online) {
        struct ring_request request = request_for(sampling, &sampling->trace->threads.items[0]);
        request.tid = sampling->target->pid;
        request.cpu = cpu;
        request.inherit = true;
        if (add_event(sampling, request, error) < 0)
            return -1;
    }
    return 0;
}

static bool is_followed(const struct sampling *sampling, int32_t tid)
{
    return map_get(&sampling->ingest.followed, (uint64_t)tid) != NO_INDEX;
}

static void give_up_on(struct sampling *sampling, struct trace_thread *thread, const sk_error *cause)
{
    thread->sampled = false;
    thread->revision++;
    if (cause->status != SK_NOT_FOUND)
        trace_remark(sampling->trace, "some threads have no samples: %s", cause->message);
}

uint32_t rate_within(uint32_t budget_hz, uint32_t count, uint32_t wanted_hz)
{
    if (count * wanted_hz <= budget_hz)
        return wanted_hz;
    return budget_hz / count > LEAST_FREQUENCY_HZ ? (budget_hz / count - 1) | 1 : LEAST_FREQUENCY_HZ;
}

/* The CPUs that are watched only to see who runs there. */
static uint32_t count_watched_cpus(const struct sampling *sampling)
{
    scoped_cpus hwloc_bitmap_t cpus =
        sampling->plan->cpus ? hwloc_bitmap_dup(sampling->plan->cpus) : hwloc_bitmap_alloc();
    if (!cpus || sampling->trace->whole_tree)
        return 0;
    array_each (thread, &sampling->trace->threads)
        if (thread->profiled && (thread->role != ROLE_SHARD || cpus_only(thread->cpus) < 0))
            hwloc_bitmap_or(cpus, cpus, thread->cpus);
    return (uint32_t)hwloc_bitmap_weight(cpus);
}

static void choose_rates(struct sampling *sampling)
{
    const struct sample_settings *settings = &sampling->plan->settings.samples;
    struct trace *trace = sampling->trace;
    uint32_t slow = count_watched_cpus(sampling);
    uint32_t profiled = 0;
    array_each (thread, &trace->threads) {
        slow += thread->sampled && !thread->profiled;
        profiled += thread->profiled && thread->role == ROLE_SHARD;
    }
    sampling->asked_hz = sampling->plan->options.frequency_hz;
    trace->frequency_hz = trace->event ? 0 : sampling->asked_hz;
    const enum tenancy tenancy = sampling->plan->extras.pacer->tenancy;
    if (settings->borrowed_hz && tenancy != TENANCY_OWN)
        trace->frequency_hz = (uint32_t)least_of(trace->frequency_hz, settings->borrowed_hz);
    sampling->spares_large_program =
        settings->large_hz && tenancy == TENANCY_BORROWED && target_is_large(sampling->target);
    if (sampling->spares_large_program)
        trace->frequency_hz = (uint32_t)least_of(trace->frequency_hz, settings->large_hz);
    sampling->survey_hz = rate_within(SAMPLE_BUDGET_HZ / 2, slow, settings->survey_hz);
    const uint32_t rate_hz =
        rate_within((uint32_t)less_or_zero(settings->budget_hz, (uint64_t)slow * sampling->survey_hz), profiled,
                    trace->frequency_hz);
    if (!settings->budget_hz || rate_hz >= trace->frequency_hz)
        return;
    trace->frequency_hz = rate_hz;
    trace_remark(trace,
                 "the rate is lowered to %u Hz, so that %u shards stay within %u samples a second and %zu MiB of "
                 "rings; choose shards with -s, or the rate with -F",
                 rate_hz, profiled, settings->budget_hz, LOCKED_BUDGET_BYTES >> 20);
}

/* How many rings with stacks there will be at the start. */
static uint64_t count_rings(const struct sampling *sampling)
{
    uint64_t count = 0;
    array_each (thread, &sampling->trace->threads)
        count += thread->sampled && (thread->role == ROLE_SHARD || count < FOLLOWED_AT_ONCE);
    hwloc_const_bitmap_t online = sampling->target->host->online;
    return sampling->trace->whole_tree && online ? (uint64_t)hwloc_bitmap_weight(online) : count;
}

static int fit_memory(struct sampling *sampling, struct decoder *decoder, sk_error *error)
{
    struct trace *trace = sampling->trace;
    struct budget *budget = sampling->plan->extras.budget;
    const uint64_t room = budget_room(budget);
    const uint64_t rings = most_of(1, count_rings(sampling));
    uint64_t sampled = 0;
    array_each (thread, &trace->threads)
        sampled += thread->sampled;
    /* A ring is a power of two and a page, and each CPU may have a small one besides. */
    sampling->ring_budget_bytes = LOCKED_BUDGET_BYTES * 7 / 8 / most_of(rings, sampled);
    struct ring_request request = request_for(sampling, &(struct trace_thread){ .profiled = true });
    const uint64_t wanted = ring_size_for(&request);
    request.budget_bytes =
        least_of(request.budget_bytes, less_or_zero(room, SAMPLING_BYTES + NAMES_BYTES) * 3 / 4 / rings);
    const uint64_t size = ring_size_for(&request);
    if (room < SAMPLING_BYTES + rings * size) {
        scoped_text struct text cause = { 0 };
        budget_add_cause(budget, &cause);
        return fail(error, SK_NO_MEMORY, "%s, which is too little for samples; %s", text_string(&cause),
                    budget_remedy(budget));
    }
    if (size < wanted) {
        const uint32_t rate_hz = (uint32_t)(ring_capacity(size, trace->stack_bytes) / LEAST_RING_SECONDS);
        sampling->ring_budget_bytes = size;
        trace->frequency_hz = (uint32_t)least_of(trace->frequency_hz, (rate_hz - 3) | 1);
        budget_degrade(budget, DEGRADE_RATE);
    }
    const uint64_t left = room - rings * size;
    sampling->ingest.stack_limit.bytes = least_of(left / 5, MOST_STACK_BYTES);
    /* Two batches, in arrays that double. */
    decoder->frame_limit = left / 16 / sizeof(struct code_address);
    return 0;
}

static int open_events(struct sampling *sampling, const struct plan *plan, sk_error *error)
{
    struct trace *trace = sampling->trace;
    sk_error cause = { 0 };
    size_t opened = 0;
    /* Profiled threads first: where two share a CPU, the first one sets its rate. */
    for (int profiled = 1; profiled >= 0; profiled--)
        array_each (thread, &trace->threads) {
            if (!thread->sampled || thread->profiled != profiled ||
                (thread->role != ROLE_SHARD && opened >= FOLLOWED_AT_ONCE))
                continue;
            const int cpu = thread->role == ROLE_SHARD ? cpus_only(thread->cpus) : -1;
            if ((cpu >= 0 && watch_cpu(sampling, cpu, thread)) || follow(sampling, thread, &cause) == 0)
                opened++;
            else
                thread->sampled = false;
        }
    if (cause.status != SK_OK && !opened && trace->event)
        return fail(error, cause.status, "%s", cause.message);
    if (cause.status != SK_OK && !opened) {
        trace_remark(trace, "%s", cause.message);
        trace->frequency_hz = trace->stack_bytes = 0;
        array_each (thread, &trace->threads)
            thread->sampled = false;
        return 0;
    }
    array_each (thread, &trace->threads) {
        if (thread->profiled && !thread->sampled)
            give_up_on(sampling, thread, &cause);
        if (thread->profiled && sampling->ingest.lends_to_children && is_followed(sampling, thread->tid))
            trace_remark(trace,
                         "the work of its child processes is left out of the load; that takes pinned shards, and root");
        cpus_each (cpu, thread->cpus)
            if (thread->profiled)
                watch_cpu(sampling, cpu, NULL);
    }
    if (plan->cpus)
        cpus_each (cpu, plan->cpus)
            if (!watch_cpu(sampling, cpu, NULL))
                trace_remark(trace, "cannot see what else runs on those CPUs; run as root or with CAP_PERFMON");
    return 0;
}

/* Of the shards that have none yet. */
static int start_probes(struct sampling *sampling, sk_error *error)
{
    const struct trace *trace = sampling->trace;
    array_each (thread, &trace->threads) {
        sk_error cause;
        if (!thread->sampled || thread->role != ROLE_SHARD ||
            map_get(&sampling->probed, (uint64_t)thread->tid) != NO_INDEX)
            continue;
        if (sampler_add_process(sampling->sampler, thread->pid, &cause) < 0 && cause.status != SK_NOT_FOUND)
            return fail(error, cause.status, "%s", cause.message);
        if (sampler_add_probe(sampling->sampler, thread->pid, thread->tid, error) < 0)
            return -1;
        if (!map_put(&sampling->probed, (uint64_t)thread->tid, 0))
            return fail_memory(error);
    }
    const uint64_t count = sampling->probed.count;
    if (!count || trace->event || sampling->ingest.probe_period_ns)
        return 0;
    const struct sample_settings *settings = &sampling->plan->settings.samples;
    const uint64_t rate_hz = least_of((settings->probe_budget_hz / count) | 1, settings->probe_hz);
    sampling->ingest.probe_period_ns = NS_PER_SECOND / rate_hz;
    return sampler_probe(sampling->sampler, sampling->ingest.probe_period_ns, trace->stack_bytes, error);
}

struct sampling *sampling_start(const sk_target *target, const struct plan *plan, struct trace *trace, sk_error *error)
{
    struct sampling *sampling = allocated(calloc(1, sizeof *sampling), error);
    if (!sampling)
        return NULL;
    sampling->target = target;
    sampling->plan = plan;
    sampling->trace = trace;
    const struct plan_extras *extras = &plan->extras;
    const struct symbolizer_options naming = { .host = target->host,
                                               .search = extras->debug,
                                               .with_lines = extras->with_lines,
                                               .shows_kernel = extras->shows_kernel,
                                               .budget = extras->budget };
    ingest_begin(&sampling->ingest, target->host, &naming, trace);
    sampling->ingest.stack_limit.rules = target->rules;
    sampling->ingest.lends_to_children = target->runtime && target->runtime->children_work;
    struct decoder decoder = { .host = target->host,
                               .reach = trace->whole_tree                    ? REACH_ALL
                                        : sampling->ingest.lends_to_children ? REACH_DESCENDANTS
                                                                             : REACH_KNOWN };
    trace->stack_bytes = plan->options.stack_bytes;
    choose_rates(sampling);
    sampling->stack_cpus = allocated(hwloc_bitmap_alloc(), error);
    if (sampling->stack_cpus && fit_memory(sampling, &decoder, error) == 0)
        sampling->sampler = sampler_new(&decoder, target->pid, extras->pacer, error);
    if (sampling->sampler && start_probes(sampling, error) == 0 &&
        (trace->whole_tree ? follow_tree(sampling, error) : open_events(sampling, plan, error)) == 0) {
        if (trace->frequency_hz)
            sampling->ingest.interrupt_costs =
                interrupt_costs_measure(trace->stack_bytes, trace->kernel_hidden, target_is_large(target));
        return sampling;
    }
    sampling_free(sampling);
    return NULL;
}

int sampling_change_rate(struct sampling *sampling, sk_error *error)
{
    if (sampling->asked_hz == sampling->plan->options.frequency_hz || !sampling->trace->frequency_hz)
        return 0;
    sampler_close_rings(sampling->sampler);
    sampling->plan->extras.budget->ring_bytes = 0;
    map_free(&sampling->ingest.followed);
    hwloc_bitmap_zero(sampling->stack_cpus);
    hwloc_bitmap_zero(sampling->trace->watched_cpus);
    choose_rates(sampling);
    return fit_memory(sampling, &(struct decoder){ 0 }, error) < 0 ? -1 : open_events(sampling, sampling->plan, error);
}

void sampling_free(struct sampling *sampling)
{
    if (!sampling)
        return;
    ingest_free(&sampling->ingest);
    sampler_free(sampling->sampler);
    sampling->plan->extras.budget->ring_bytes = 0;
    batch_free(&sampling->batch);
    map_free(&sampling->probed);
    hwloc_bitmap_free(sampling->stack_cpus);
    free(sampling);
}

static bool has_moved(struct sampling *sampling, struct trace_thread *thread)
{
    scoped_cpus hwloc_bitmap_t now = task_read_affinity(sampling->target->host, thread->pid, thread->tid);
    if (!now || hwloc_bitmap_isincluded(now, thread->cpus))
        return false;
    hwloc_bitmap_or(thread->cpus, thread->cpus, now);
    thread->revision++;
    trace_remark(sampling->trace, "the affinity of shard %d changed during the run; its samples follow the thread",
                 thread->shard);
    cpus_each (cpu, now)
        watch_cpu(sampling, cpu, NULL);
    return true;
}

void sampling_adapt(struct sampling *sampling, const struct runtime *rules)
{
    sampling->ingest.stack_limit.rules = rules;
    if (sampling->trace->whole_tree)
        return;
    start_probes(sampling, NULL);
    array_each (thread, &sampling->trace->threads) {
        if (!thread->sampled || is_followed(sampling, thread->tid))
            continue;
        const bool wanted =
            thread->role == ROLE_SHARD
                ? !cpus_has(sampling->stack_cpus, cpus_only(thread->cpus)) || has_moved(sampling, thread)
                : thread->has_run && sampling->ingest.followed.count < FOLLOWED_LIMIT;
        sk_error cause;
        if (wanted && follow(sampling, thread, &cause) < 0)
            give_up_on(sampling, thread, &cause);
    }
}

int sampling_collect(struct sampling *sampling, uint64_t end_ns, sk_error *error)
{
    sampler_collect(sampling->sampler, &sampling->batch);
    return ingest_add(&sampling->ingest, &sampling->batch, end_ns) ? 0 : fail_memory(error);
}

void sampling_stop(struct sampling *sampling)
{
    sampler_stop(sampling->sampler);
    sampling->plan->extras.budget->ring_bytes = 0;
}

uint32_t sampling_add_sleep(struct sampling *sampling, int32_t pid, const struct task_wait *wait, const uint8_t *stack,
                            size_t stack_bytes)
{
    struct code_address frames[STACK_DEPTH_LIMIT];
    bool truncated = true;
    const size_t count = sampler_unwind_sleep(sampling->sampler, pid, wait, stack, stack_bytes, frames, &truncated);
    return ingest_add_stack(&sampling->ingest, frames, count, truncated);
}

uint32_t sampling_add_snapshot(struct sampling *sampling, int32_t pid, const struct snapshot *snapshot)
{
    struct code_address frames[STACK_DEPTH_LIMIT];
    bool truncated = true;
    const size_t count = sampler_unwind(sampling->sampler, pid, snapshot, frames, &truncated);
    return ingest_add_stack(&sampling->ingest, frames, count, truncated);
}

void sampling_set_probing(struct sampling *sampling, bool is_probing)
{
    sampler_set_probing(sampling->sampler, is_probing);
    sampling->ingest.episodes.count = 0;
}

/* For a thread without samples: one that is not open, where its ring would be. */
static struct ring ring_of(const struct sampling *sampling, const struct trace_thread *thread)
{
    const int32_t cpu = cpus_only(thread->cpus);
    const struct ring ring = sampler_find_ring(sampling->sampler, thread->tid, cpu);
    return ring.fd >= 0
               ? ring
               : (struct ring){ .fd = -1,
                                .request = { .tid = cpu < 0 ? thread->tid : -1, .cpu = cpu, .frequency_hz = 1 } };
}

bool sampling_is_slow(const struct sampling *sampling, const struct trace_thread *thread)
{
    const struct ring ring = ring_of(sampling, thread);
    return ring.fd >= 0 && ring.request.frequency_hz < ENOUGH_HZ;
}

int32_t sampling_cpu_of(const struct sampling *sampling, const struct trace_thread *thread)
{
    return ring_of(sampling, thread).request.cpu;
}

int sampling_open_boost(const struct sampling *sampling, const struct trace_thread *thread, uint64_t period_ns)
{
    const struct ring ring = ring_of(sampling, thread);
    return ring_open_boost(&ring, period_ns);
}
