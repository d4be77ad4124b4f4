/* Checks what the user chose, and fills in the defaults. */
#include "session/settings.h"

#include "perf/events.h"
#include "rules/rules.h"
#include "symbol/address_space.h"
#include "symbol/resymbolize.h"

#define LEAST_SECONDS 0.1
#define MOST_FREQUENCY_HZ 20000
#define LEAST_STACK_BYTES 512
/* A record's size has 16 bits, and the kernel's frames and the registers need room in it too. */
#define MOST_STACK_BYTES 65528

static int check_numbers(const sk_profile_options *options, sk_error *error)
{
    if (!(options->seconds >= LEAST_SECONDS && options->seconds <= NO_END_SECONDS))
        return fail(error, SK_BAD_INPUT, "the duration is out of range; give -d from %g seconds to a year",
                    LEAST_SECONDS);
    if (options->frequency_hz > MOST_FREQUENCY_HZ)
        return fail(error, SK_BAD_INPUT, "that rate would hold up the shards; give -F from 1 to %d", MOST_FREQUENCY_HZ);
    if (options->stack_bytes < LEAST_STACK_BYTES || options->stack_bytes > MOST_STACK_BYTES)
        return fail(error, SK_BAD_INPUT, "the kernel cannot copy that much stack; give --stack-size from %d to %d",
                    LEAST_STACK_BYTES, MOST_STACK_BYTES);
    if (!(options->stall_ms < 0 || (options->stall_ms >= 1 && options->stall_ms <= 60000)))
        return fail(error, SK_BAD_INPUT,
                    "a stall is from 1 ms to a minute long; give --stalls such milliseconds, or off");
    if (!(options->threshold > 0 && options->threshold <= 100))
        return fail(error, SK_BAD_INPUT, THRESHOLD_FAULT);
    if (!(options->latency_ms >= 0 && isfinite(options->latency_ms)))
        return fail(error, SK_BAD_INPUT, LATENCY_FAULT);
    return 0;
}

static int read_cpus(struct plan *plan, const struct host *host, sk_error *error)
{
    plan->cpus = cpus_parse_list(plan->options.cpus, error);
    if (!plan->cpus)
        return -1;
    scoped_text struct text online = { 0 };
    if (hwloc_bitmap_iszero(plan->cpus))
        return fail(error, SK_BAD_INPUT, "the list of CPUs is empty; write one such as 0,4-7");
    cpus_each (cpu, plan->cpus)
        if (host->online && !cpus_has(host->online, cpu))
            return fail(error, SK_NOT_FOUND, "CPU %d is not online; choose from %s", cpu,
                        cpus_format(&online, host->online, CPUS_KERNEL));
    return 0;
}

static int choose_shards(struct plan *plan, const sk_target *target, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t wanted = NULL;
    if (plan->options.shards && !(wanted = target_parse_shards(target, plan->options.shards, error)))
        return -1;
    if (!target->runtime)
        return 0;
    plan->profiled = allocated(hwloc_bitmap_alloc(), error);
    if (!plan->profiled)
        return -1;
    for (size_t i = 0; i < target->row_count; i++) {
        const struct target_thread *thread = &target->threads.items[i];
        if ((!wanted || cpus_has(wanted, thread->shard)) &&
            (!plan->cpus || hwloc_bitmap_intersects(plan->cpus, thread->cpus)))
            hwloc_bitmap_set(plan->profiled, (unsigned)thread->shard);
        else if (wanted && cpus_has(wanted, thread->shard))
            return fail(error, SK_BAD_INPUT, "shard %d runs on CPU %s, not on those of -C; give -s or -C alone",
                        thread->shard, thread->cpu_list);
    }
    return 0;
}

static int choose_event(struct plan *plan, const sk_profile_options *given, sk_error *error)
{
    struct plan_extras *extras = &plan->extras;
    if (!extras->event && !extras->period)
        return 0;
    if (given->frequency_hz)
        return fail(error, SK_BAD_INPUT, "events are sampled by their count; give -c PERIOD instead of -F");
    extras->event = extras->event ? extras->event : "cpu-clock";
    plan->event.sample_period = extras->period ? extras->period : event_default_period(extras->event);
    return event_by_name(extras->event, &plan->event, error);
}

static int check_debug_file(const struct plan *plan, const sk_target *target, sk_error *error)
{
    /* A program that we launch has not been loaded yet. */
    if ((!plan->extras.debug.file && !plan->extras.debug.directory) || plan->extras.release)
        return 0;
    scoped(module_set_free) struct module_set modules = { 0 };
    scoped(address_space_clear) struct address_space space = { .modules = &modules,
                                                               .host = target->host,
                                                               .pid = target->pid };
    scoped(stacks_free) struct stacks stacks = { 0 };
    if (address_space_read_maps(&space, error) < 0)
        return -1;
    array_each (module, &modules.modules)
        stacks_add_module(&stacks, (*module)->path, (*module)->build_id, false);
    return debug_file_check(&plan->extras.debug, &stacks, error);
}

int plan_make(struct plan *plan, enum session_kind kind, const sk_target *target, const sk_profile_options *options,
              const struct plan_extras *extras, sk_error *error)
{
    *plan = (struct plan){ .settings = settings_for(kind, options, extras), .options = *options, .extras = *extras };
    sk_profile_options *own = &plan->options;
    own->seconds = own->seconds != 0 ? own->seconds : DEFAULT_SECONDS;
    own->threshold = own->threshold != 0 ? own->threshold : DEFAULT_PEGGED_PERCENT;
    own->stall_ms = own->stall_ms != 0 ? own->stall_ms : DEFAULT_STALL_MS;
    own->frequency_hz = own->frequency_hz ? own->frequency_hz : DEFAULT_FREQUENCY_HZ;
    own->stack_bytes = own->stack_bytes ? own->stack_bytes & ~UINT32_C(7) : DEFAULT_STACK_BYTES;
    if (check_numbers(own, error) < 0 || choose_event(plan, options, error) < 0 ||
        check_debug_file(plan, target, error) < 0 || (own->cpus && read_cpus(plan, target->host, error) < 0))
        return -1;
    return choose_shards(plan, target, error);
}

int plan_retarget(struct plan *plan, const sk_target *target, sk_error *error)
{
    endpoint_free(take(plan->endpoint));
    hwloc_bitmap_free(take(plan->profiled));
    return choose_shards(plan, target, error);
}

void plan_free(struct plan *plan)
{
    endpoint_free(plan->endpoint);
    hwloc_bitmap_free(plan->profiled);
    hwloc_bitmap_free(plan->surveyed);
    hwloc_bitmap_free(plan->cpus);
}
