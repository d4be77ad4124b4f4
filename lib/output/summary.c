#include "output/summary.h"

#include "base/number.h"
#include "rules/chain.h"

/* From here, loop delay changes what the application's own latency says. */
#define NOTABLE_DELAY_MS 10.0
#define NOTABLE_DELAY_FRACTION 0.2

#define ACTIVITIES_SHOWN 6

bool ledger_has_pools(const struct ledger *ledger)
{
    return array_find(shard, &ledger->shards, shard->thread->members);
}

void describe_skipped(const struct findings *findings, const char *separator, struct text *text)
{
    array_each (check, &findings->skipped) {
        scoped_text struct text ids = { 0 };
        bool is_first = true;
        array_each (other, &findings->skipped)
            if (equal(other->reason, check->reason)) {
                is_first &= other >= check;
                text_join(&ids, ", ", "%s", other->id);
            }
        if (is_first)
            text_join(text, separator, "%s (%s)", text_string(&ids), check->reason);
    }
}

void text_add_requests(struct text *text, const struct requests *requests)
{
    const size_t start = text->length;
    array_each (rate, &requests->kinds) {
        if (!(rate->per_second > 0))
            continue;
        text_add(text, "%s", text->length > start ? "; " : "");
        text_add_figure(text, fmax(rate->per_second, 0.1));
        text_add(text, " %s a second", rate->plural);
        if (rate->failed_percent > 0) {
            text_add(text, ", ");
            text_add_failures(text, rate, false);
        }
        if (!isnan(rate->p99_ms)) {
            text_add(text, ", p99 ");
            text_add_duration(text, rate->p99_ms);
        }
    }
    if (text->length == start)
        text_add(text, "%s", requests->waiting >= 1 ? "none is served" : "none");
}

/* The application's clock starts only when it reads a request. */
static void add_earlier_wait(struct text *text, const struct ledger *ledger)
{
    const struct request_rate *slowest = requests_slowest(&ledger->requests);
    const struct shard_ledger *latest = NULL;
    if (!slowest)
        return;
    array_each (shard, &ledger->shards)
        if (shard->loop_delay.p99_ms > (latest ? latest->loop_delay.p99_ms : NOTABLE_DELAY_MS))
            latest = shard;
    if (latest && latest->loop_delay.p99_ms > slowest->p99_ms * NOTABLE_DELAY_FRACTION) {
        text_add(text, ". That leaves out the wait for shard %d's loop: ", latest->thread->shard);
        text_add_duration(text, latest->loop_delay.p99_ms);
        text_add(text, " at p99");
    } else if (ledger->connections.unread_percent >= NOTABLE_PERCENT) {
        text_add(text, ". That leaves out a wait of over %.0f ms to be read, on %.0f%% of the connections", UNREAD_MS,
                 ledger->connections.unread_percent);
    }
}

void describe_requests(const struct ledger *ledger, struct pool *lines)
{
    scoped_text struct text text = { 0 };
    text_add_requests(&text, &ledger->requests);
    add_earlier_wait(&text, ledger);
    if (!ledger->requests.lack)
        pool_format(lines, "Requests: %s.", text_string(&text));
}

void describe_activities(const struct ledger *ledger, struct pool *lines)
{
    scoped_array activity_array means = { 0 };
    scoped_text struct text text = { 0 };
    ledger_activities(ledger, &means);
    for (size_t i = 0; i < means.count && i < ACTIVITIES_SHOWN && means.items[i].percent >= NOTABLE_PERCENT; i++)
        text_join(&text, ", ", "%s %.0f%%", means.items[i].name, means.items[i].percent);
    if (text.length && !ledger->trace->event)
        pool_format(lines, "Time goes to: %s%s.", text_string(&text), ledger->shards.count > 1 ? ", in the mean" : "");
}

const char *describe_quiet(const struct ledger *ledger, const struct findings *findings)
{
    if (requests_are_served(findings))
        return "No warnings";
    if (!ledger->requests.lack)
        return "The reactor is in order, but requests were checked only in part";
    return trace_has_shards(ledger->trace) ? "Only the reactor was checked, not its requests"
                                           : "Only the threads were checked, not their requests";
}

/* The table may show a higher load than the hottest shard's. */
static const char *describe_busier(const struct ledger *ledger, const struct shard_ledger *hottest,
                                   struct pool *strings)
{
    const struct shard_ledger *busiest = hottest;
    array_each (shard, &ledger->shards)
        if (shard->load > busiest->load && shard->foreground_load <= hottest->foreground_load)
            busiest = shard;
    if (busiest->load < hottest->load + NOTABLE_PERCENT)
        return "";
    const struct activity_share *activity = main_activity(busiest, true);
    return pool_format(strings, " The load of %s is %.0f%%, but %.0f points of that are background work%s%s.",
                       shard_label(busiest, strings), busiest->load, busiest->load - busiest->foreground_load,
                       activity ? ": " : "", activity ? activity->name : "");
}

void describe_verdict(const sk_report *report, struct pool *lines)
{
    scoped(pool_free) struct pool parts = { 0 };
    const struct shard_ledger *hottest = ledger_hottest(report->ledger, true);
    const bool asked = report->options.flags & SK_PROFILE_HOTTEST;
    const bool pegged = hottest && hottest->foreground_load >= report->options.threshold;
    const bool quiet = !findings_reach(&report->findings, SK_WARNING);
    const struct shard_ledger *doubtful = NULL;
    array_each (shard, &report->ledger->shards)
        if (may_be_hotter(shard, hottest) && (!doubtful || shard->most_load > doubtful->most_load))
            doubtful = shard;
    const char *opening = quiet ? pool_format(&parts, "%s: ", describe_quiet(report->ledger, &report->findings)) : "";
    if (doubtful)
        pool_format(lines,
                    "Which is the hottest cannot be told: the load of %s was not measured, and may be up to %.0f%%.",
                    shard_label(doubtful, &parts), doubtful->most_load);
    else if (hottest && !pegged && (quiet || (asked && hottest->load < report->options.threshold)))
        pool_format(lines, "%s%s is the hottest%s, at %.0f%%%s, and is not pegged.%s", opening,
                    shard_label(hottest, &parts),
                    hottest == ledger_hottest(report->ledger, false) ? "" : " of those profiled",
                    hottest->foreground_load, hottest->background >= NOTABLE_PERCENT ? " of foreground work" : "",
                    describe_busier(report->ledger, hottest, &parts));
    else if (quiet && !report->findings.list.count && !window_is_timed(report->window))
        pool_format(lines, "No findings; without times, load cannot be judged.");
    else if (quiet && window_is_timed(report->window))
        pool_format(lines, "%s.", describe_quiet(report->ledger, &report->findings));
    scoped_text struct text skipped = { 0 };
    describe_skipped(&report->findings, "; ", &skipped);
    if (quiet && skipped.length)
        pool_format(lines, "Not checked: %s.", text_string(&skipped));
}

void describe_caveats(const struct ledger *ledger, struct pool *lines)
{
    const struct window *window = ledger->window;
    if (ledger->method == METHOD_NONE && window->events[EVENT_SAMPLE].count)
        pool_format(
            lines,
            "No polling rules apply: all user time counts as work and all kernel time as kernel. See --runtime.");
    if (ledger->method == METHOD_LEARNED)
        pool_format(lines,
                    "No rule matches these functions, so polling was learned from an idle shard, and agrees with the "
                    "busy counter.");
    if (ledger->method == METHOD_COUNTERS)
        pool_format(lines, "%s, so the busy counter splits work from polling, and the hot functions include both.",
                    runtime_polls(ledger->runtime, POLLING_COUNTERS) ? "Empty and full polls run the same functions"
                                                                     : "No rule matches these functions");
    bool has_heartbeat = false;
    array_each (shard, &ledger->shards)
        has_heartbeat |= shard->has_heartbeat;
    /* A trace from before we read heartbeats has no reason, and nor has one without times. */
    if (!has_heartbeat && trace_has_shards(ledger->trace) &&
        (ledger->trace->no_heartbeat || ledger->trace->least_stall_ns))
        pool_format(lines, "Short stalls cannot be seen without a heartbeat: %s.",
                    ledger->trace->no_heartbeat ? ledger->trace->no_heartbeat
                                                : "the word that seemed to be it stood still while the loop turned");
    const double least_stall_ms = (double)ledger->trace->least_stall_ns / 1e6;
    if (has_heartbeat && least_stall_ms > DEFAULT_STALL_MS)
        pool_format(lines, "Stalls under %g ms were not looked for; --stalls sets that for a new run.", least_stall_ms);
    double overhead = 0;
    array_each (shard, &ledger->shards)
        overhead = shard->thread->profiled ? fmax(overhead, shard->loop_overhead) : overhead;
    if (overhead > 0)
        pool_format(lines,
                    "Up to %.0f points of work are turns of the loop that found some. Stacks cannot tell those from "
                    "polling, so that split is the busy counter's.",
                    overhead);
    if (ledger_has_pools(ledger))
        pool_format(lines,
                    "A pool's figures are the mean of its threads. One far above that mean has a row of its own.");
    array_each (share, &ledger->unnamed_modules)
        if (share->percent >= 5 * NOTABLE_PERCENT && *share->module->build_id && *share->module->path == '/')
            pool_format(lines, "%.0f%% of samples are in %s, build ID %s, which has no names; see --debug-file.",
                        share->percent, share->module->path, share->module->build_id);
    if (ledger->method > METHOD_RULES && ledger->unnamed >= 5 * NOTABLE_PERCENT && ledger->runtime &&
        ledger->runtime->debug_package)
        pool_format(lines, "The names are in %s.", ledger->runtime->debug_package);
    if (window->trace->kernel_hidden && window_is_timed(window)) {
        double most = 0;
        array_each (shard, &ledger->shards)
            most = shard->thread->profiled ? fmax(most, shard->hidden_system) : most;
        pool_format(
            lines,
            "System time, up to %.1f%% of a CPU, was not seen and counts as unknown: run as root to sample the kernel.",
            most);
    }
    if (ledger->truncated >= NOTABLE_PERCENT)
        pool_format(
            lines,
            "Truncated stacks end before the thread's first function; --stack-size raises the copy from %u bytes.",
            window->trace->stack_bytes);
    if (!isnan(ledger->lost))
        pool_format(lines, "Samples: %.1f%% lost, %.1f%% truncated, %.1f%% unnamed.", ledger->lost,
                    or_zero(ledger->truncated), or_zero(ledger->unnamed));
    else if (!isnan(ledger->unnamed))
        pool_format(lines, "Samples: %.1f%% unnamed.", ledger->unnamed);
}
