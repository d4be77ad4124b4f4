/* Rules for what clients get: failures and latency. All other findings of a profile are causes of these. */
#include "rules/wording.h"

#include "base/number.h"
#include "rules/chain.h"

#define FAILING_PERCENT 1.0
#define CRITICAL_PERCENT 20.0
/* A few failures of a rare kind are no outage, and one or two are no warning. */
#define WARNING_FAILURES 5.0
#define CRITICAL_FAILURES 10.0
/* Fewer may be long by their nature. */
#define CRITICAL_WAITING 4.0
/* In a shorter window, the requests that are under way at both ends may just be slow. */
#define LEAST_FROZEN_SECONDS 0.9

static const char *const failure_causes[FAILURE_COUNT] = {
    [FAILURE_TIMEOUT] = "timeouts", [FAILURE_SHED] = "shed", [FAILURE_ERROR] = "errors"
};

static const char *advise(struct rule_context *context, const char *key)
{
    const struct section *all = runtime_find_section(context->ledger->runtime, SECTION_REQUESTS, "");
    const char *own = section_sentence(context, all, key, NULL);
    own = own ? own : section_sentence(context, all, "advice", NULL);
    return own ? own : "read the application's log, and look at the servers that it calls";
}

static void add_rate(struct finding *finding, const struct request_rate *rate)
{
    finding->requests = rate;
    finding_add_text(finding, "kind", rate->kind);
    finding_add_number(finding, "per_second", rate->per_second);
    finding_add_number(finding, "failed_percent", rate->failed_percent);
    finding_add_number(finding, "p50_ms", rate->p50_ms);
    finding_add_number(finding, "p99_ms", rate->p99_ms);
}

/* Whether clients have sent requests and none is served: by the application, or by its sockets. */
static bool add_frozen(struct rule_context *context)
{
    const struct ledger *ledger = context->ledger;
    const struct requests *requests = &ledger->requests;
    const struct connections *connections = &ledger->connections;
    const bool is_long = ledger->selection.seconds >= LEAST_FROZEN_SECONDS;
    const bool stands_still = is_long && requests->is_frozen;
    const bool has_frozen_shards = is_long && requests->frozen_shards;
    /* A proxy rightly leaves some connections unread, while the server behind it is slow. */
    const bool has_frozen_clients = connections->frozen_percent >= FAILING_PERCENT && trace_has_shards(ledger->trace);
    const bool reads_none =
        connections->frozen_seconds > 0 && (has_frozen_clients || round(connections->frozen_count) > 1);
    const bool is_few = stands_still && !reads_none && requests->waiting < CRITICAL_WAITING;
    scoped_text struct text message = { 0 };
    double percent = 100;
    if (is_few) {
        text_add(&message, "%.0f %s been under way for %.1f s, and no other came.", requests->waiting,
                 requests->waiting < 2 ? "request has" : "requests have", ledger->selection.seconds);
    } else if (stands_still || reads_none) {
        text_add(&message, "clients have sent requests, and none was served for %.1f s.",
                 stands_still ? ledger->selection.seconds : connections->frozen_seconds);
    } else if (has_frozen_shards) {
        percent = percent_of(requests->frozen_shards, (double)ledger->shards.count);
        text_add(&message, "clients have sent requests to shard %d%s, and none of those was served for %.1f s.",
                 requests->frozen_shard,
                 requests->frozen_shards > 1 ? finding_printf(context, " and %u more", requests->frozen_shards - 1)
                                             : "",
                 ledger->selection.seconds);
    } else if (has_frozen_clients) {
        percent = connections->frozen_percent;
        text_add(&message, "the requests on %s%% of the clients' connections have not been read for 2 s or more.",
                 figure_text(context, percent));
    } else {
        return false;
    }
    struct finding *finding =
        finding_add(context, percent >= CRITICAL_PERCENT && !is_few ? SK_CRITICAL : SK_WARNING,
                    finding_printf(context, "%s", text_string(&message)), advise(context, "advice"));
    finding->delay_ms = 1000 * LEAST_FROZEN_SECONDS;
    finding_add_text(finding, "cause", "frozen");
    finding_add_number(finding, "frozen_percent", percent);
    finding_add_number(finding, "waiting", requests->waiting);
    finding_add_number(finding, "unread_connections", round(connections->frozen_count));
    return true;
}

static void add_failures(struct rule_context *context, const struct request_rate *worst)
{
    const struct requests *requests = &context->ledger->requests;
    const enum failure failure = commonest_failure(worst);
    scoped_text struct text message = { 0 };
    text_add_failures(&message, worst, true);
    array_each (rate, &requests->kinds)
        if (rate != worst && rate->failed_percent >= FAILING_PERCENT) {
            text_add(&message, ", and ");
            text_add_failures(&message, rate, true);
        }
    if (worst->failing_shard >= 0)
        text_add(&message, "; those came to shard %d", worst->failing_shard);
    const double failing_per_second = worst->per_second * worst->failed_percent / 100;
    const bool is_critical = worst->failed_percent >= CRITICAL_PERCENT &&
                             (failing_per_second * context->ledger->selection.seconds >= CRITICAL_FAILURES ||
                              percent_of(failing_per_second, requests->per_second) >= CRITICAL_PERCENT);
    struct finding *finding = finding_add(context, is_critical ? SK_CRITICAL : SK_WARNING,
                                          finding_printf(context, "%s.", text_string(&message)),
                                          advise(context, failure == FAILURE_SHED ? "shed_advice" : "advice"));
    /* An error is an answer: what is slow on this node does not cause it. */
    finding->delay_ms = failure == FAILURE_ERROR ? (double)NAN : fmax(context->thresholds.latency_ms, worst->p99_ms);
    finding->is_shed = failure == FAILURE_SHED;
    finding_add_text(finding, "cause", failure_causes[failure]);
    add_rate(finding, worst);
}

static const char *check_failing(struct rule_context *context)
{
    const struct requests *requests = &context->ledger->requests;
    const struct request_rate *worst =
        requests_most_failing(requests, fmin(WARNING_FAILURES / context->ledger->selection.seconds,
                                             requests->per_second * FAILING_PERCENT / 100));
    if (worst && worst->failed_percent >= FAILING_PERCENT) {
        add_failures(context, worst);
        return NULL;
    }
    if (add_frozen(context))
        return NULL;
    array_each (rate, &requests->kinds)
        if (isnan(rate->failed_percent))
            return finding_printf(context, "the failures of %s are not counted", rate->plural);
    return requests->lack ? requests->lack : requests->gap;
}

const struct rule failing_requests_rule = {
    .id = "failing-requests",
    .scope = SCOPE_WINDOW,
    .check = check_failing,
    .harm = HARM_SYMPTOM,
    .replaces = SYMPTOM_SLOW_REQUESTS,
    .watched = true,
};

static const char *check_slow(struct rule_context *context)
{
    const struct requests *requests = &context->ledger->requests;
    const struct connections *connections = &context->ledger->connections;
    const struct request_rate *slowest = requests_slowest(requests);
    const struct request_rate *untimed = requests_untimed(requests);
    const double limit_ms = context->thresholds.latency_ms;
    struct finding *finding = NULL;
    if (slowest && slowest->p99_ms > limit_ms) {
        finding = finding_add(context, SK_WARNING,
                              finding_printf(context, "%s take %s at p99, and %s in the median.", slowest->plural,
                                             duration_text(context, slowest->p99_ms),
                                             duration_text(context, slowest->p50_ms)),
                              advise(context, "advice"));
        finding->delay_ms = slowest->p99_ms;
        add_rate(finding, slowest);
    } else if (connections->unread_percent >= FAILING_PERCENT && !requests->lack && limit_ms < UNREAD_MS) {
        /* The application's clock starts only when it reads a request. */
        finding = finding_add(context, SK_WARNING,
                              finding_printf(context,
                                             "requests wait over %.0f ms in their sockets before they are read, on "
                                             "%s%% of the clients' connections.",
                                             UNREAD_MS, figure_text(context, connections->unread_percent)),
                              advise(context, "advice"));
        finding->delay_ms = UNREAD_MS;
        finding_add_number(finding, "unread_percent", connections->unread_percent);
    }
    if (finding)
        finding_add_number(finding, "latency_ms", limit_ms);
    return finding          ? NULL
           : untimed        ? finding_printf(context, "the latency of %s is not told", untimed->plural)
           : requests->lack ? requests->lack
                            : requests->gap;
}

const struct rule slow_requests_rule = {
    .id = "slow-requests",
    .scope = SCOPE_WINDOW,
    .check = check_slow,
    .harm = HARM_SYMPTOM,
    .symptom_of = SYMPTOM_SLOW_REQUESTS,
    .watched = true,
};

static bool has_passed(const struct findings *findings, const struct rule *rule)
{
    return array_find(id, &findings->passed, equal(*id, rule->id));
}

bool requests_are_served(const struct findings *findings)
{
    return has_passed(findings, &failing_requests_rule) && has_passed(findings, &slow_requests_rule);
}

bool requests_seem_served(const struct findings *findings)
{
    return has_passed(findings, &failing_requests_rule) && !findings_warn_of(findings, slow_requests_rule.id);
}
