/* Rules that compare the shards with each other. */
#include "rules/rule.h"

#include "base/number.h"

#define LEAST_PERCENT 50.0
#define GAP_POINTS 15.0
#define WARNING_PERCENT 75.0

typedef ARRAY(double) load_array;

static double median(const double *sorted, size_t count)
{
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

/* How many of the sorted loads lie below the widest gap. A few idle shards do not make all others a hot group. */
static size_t count_cool(const load_array *loads)
{
    size_t cool = loads->count - 1;
    double widest = GAP_POINTS;
    for (size_t i = (loads->count + 3) / 4; i < loads->count; i++)
        if (loads->items[i] - loads->items[i - 1] >= widest) {
            widest = loads->items[i] - loads->items[i - 1];
            cool = i;
        }
    return cool;
}

static double node_of(const struct ledger *ledger, const struct shard_ledger *shard)
{
    return window_gauge(ledger->window, CPU_NODE, cpus_only(shard->thread->cpus));
}

/* Adds the shards from that load on to `shards`. Returns the NUMA node that has them and no others, or NaN. */
static double list_hot(const struct ledger *ledger, const struct shard_ledger *hottest, double least,
                       hwloc_bitmap_t shards)
{
    bool is_node = true;
    array_each (shard, &ledger->shards) {
        const bool hot = shard->foreground_load >= least;
        if (hot)
            hwloc_bitmap_set(shards, (unsigned)shard->thread->shard);
        is_node &= hot == (node_of(ledger, shard) == node_of(ledger, hottest));
    }
    return is_node ? node_of(ledger, hottest) : (double)NAN;
}

static const char *check_imbalance(struct rule_context *context)
{
    const struct ledger *ledger = context->ledger;
    const struct shard_ledger *hottest = ledger_hottest(ledger, false);
    scoped_array load_array loads = { 0 };
    bool background = false;
    array_each (shard, &ledger->shards) {
        background |= shard->background >= 1;
        if (shard->thread->shard >= 0 && !isnan(shard->load) && !array_add(&loads, shard->foreground_load))
            return "out of memory";
    }
    if (loads.count < 2)
        return ledger->shards.count < 2 || !trace_has_shards(ledger->trace) ? NOT_APPLICABLE
               : window_is_timed(ledger->window)                            ? "a load is unknown"
                                                                            : "the input has no times";
    array_sort(&loads, compare_doubles);
    const size_t cool = count_cool(&loads);
    const size_t hot = loads.count - cool;
    const double others = median(loads.items, cool);
    const double load = hottest->foreground_load;
    scoped_cpus hwloc_bitmap_t shards = hwloc_bitmap_alloc();
    if (!shards || thread_is_stopped(ledger->window, hottest->thread) || load < LEAST_PERCENT ||
        load - others < GAP_POINTS)
        return NULL;
    context_set_shard(context, hottest);
    const double node = hot > 1 ? list_hot(ledger, hottest, loads.items[cool], shards) : (double)NAN;
    scoped_text struct text message = { 0 };
    scoped_text struct text list = { 0 };
    if (hot == 1)
        text_add(&message, "%s is at %.0f%%", context->label, load);
    else
        text_add(&message, "shards %s%s are at %.0f to %.0f%%", cpus_format(&list, shards, CPUS_KERNEL),
                 isnan(node) ? "" : finding_printf(context, ", which are NUMA node %.0f's,", node), loads.items[cool],
                 load);
    struct finding *finding =
        finding_add(context, load >= WARNING_PERCENT ? SK_WARNING : SK_NOTE,
                    finding_printf(context, "%s, %s at %.0f%%%s.", text_string(&message),
                                   cool == 1 ? "the other shard" : "the median of the others", others,
                                   background ? ", background work aside" : ""),
                    isnan(node) ? "unless another finding explains its load, look for a hot partition or client"
                                : "shardcheck shows whether that node's shards have remote memory, or its interrupts");
    finding_add_number(finding, "foreground_load", load);
    finding_add_number(finding, "others_median", others);
    finding_add_text(finding, "hot_shards", hot > 1 ? finding_printf(context, "%s", text_string(&list)) : NULL);
    finding_add_number(finding, "node", node);
    return NULL;
}

const struct rule imbalance_rule = { .id = "imbalance", .scope = SCOPE_WINDOW, .check = check_imbalance };
