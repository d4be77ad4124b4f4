#include "session/streaks.h"

#include "base/clock.h"
#include "source/metrics/endpoint.h"

static const char *trouble_of(const struct findings *findings, const struct shard_ledger *shard)
{
    array_each (finding, &findings->list)
        if (finding->row == shard && finding->severity >= SK_WARNING)
            return finding->id;
    return NULL;
}

int streaks_add(struct streaks *streaks, const struct ledger *ledger, double pegged_percent, double for_seconds,
                struct text *reason, sk_error *error)
{
    const uint64_t for_ns = ns_of(for_seconds * 0.95);
    const uint64_t start_ns = ledger->trace->segments.items[0].start_ns;
    const uint64_t end_ns = trace_end_ns(ledger->trace);
    if (trace_latest(ledger->trace, SCRAPE_OUTCOME, 0) != SCRAPE_HUNG)
        streaks->hung_since_ns = 0;
    else if (!streaks->hung_since_ns)
        streaks->hung_since_ns = end_ns - SCRAPE_SILENCE_NS;
    if (streaks->hung_since_ns && end_ns - streaks->hung_since_ns >= for_ns) {
        text_add(reason, "the metrics have hung for %.0f s, as they do when a shard is stuck",
                 seconds_of(end_ns - streaks->hung_since_ns));
        return 1;
    }
    scoped(findings_free) struct findings findings = { 0 };
    if (judge_watch(ledger, pegged_percent, &findings, error) < 0)
        return -1;
    while (streaks->by_thread.count < ledger->window->threads.count)
        if (!array_add(&streaks->by_thread, (struct streak){ 0 }))
            return fail_memory(error);
    array_each (shard, &ledger->shards) {
        const char *trouble = trouble_of(&findings, shard);
        struct streak *streak = &streaks->by_thread.items[shard->thread - ledger->window->threads.items];
        if (!trouble) {
            /* Blocking comes in episodes, so one quiet interval between two does not end it. */
            streak->since_ns = streak->last_ns == start_ns ? streak->since_ns : 0;
            continue;
        }
        streak->since_ns = streak->since_ns ? streak->since_ns : start_ns;
        streak->last_ns = equal(trouble, "blocked") ? end_ns : 0;
        if (end_ns - streak->since_ns >= for_ns) {
            text_add(reason, "shard %d has been %s for %.0f s", shard->thread->shard, trouble,
                     seconds_of(end_ns - streak->since_ns));
            return 1;
        }
    }
    return 0;
}

void streaks_free(struct streaks *streaks)
{
    array_free(&streaks->by_thread);
    streaks->hung_since_ns = 0;
}
