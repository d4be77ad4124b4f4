#include "rules/chain.h"

/* Shorter delays than this fraction of a symptom's do not explain it. */
#define EXPLAINING_FRACTION 0.25

/* With nothing to spare, any delay makes a queue. */
static bool is_saturated(const struct rule_context *context, const struct shard_ledger *shard)
{
    return shard->foreground_load >= context->thresholds.pegged_percent;
}

/* Whether a request can wait that long for its shard's loop, at p99 or at worst; or we cannot rule that out. */
static bool can_delay(const struct rule_context *context, const struct finding *finding, double ms, bool at_worst)
{
    return array_find(shard, &context->ledger->shards,
                      (!finding->row || finding->row == shard) &&
                          (!((at_worst ? shard->loop_delay.max_ms : shard->loop_delay.p99_ms) < ms) ||
                           (finding->harm != HARM_BY_STALLS && is_saturated(context, shard))));
}

static bool is_before_reading(const struct finding *finding)
{
    return finding->harm == HARM_BEFORE_READING || finding->harm == HARM_BY_STALLS;
}

/* The loop's delay is the same for any request. The application's latency shows only what its own clients' requests
 * meet, and a replica may have none. */
static void excuse_harmless(struct rule_context *context)
{
    const struct requests *requests = &context->ledger->requests;
    const struct request_rate *slowest = requests_slowest(requests);
    const bool are_served = requests_are_served(context->findings);
    const double spare_ms = context->thresholds.latency_ms - (slowest ? slowest->p99_ms : 0);
    if (!are_served && !(slowest && requests_seem_served(context->findings)))
        return;
    array_each (finding, &context->findings->list)
        if (finding->severity < SK_CRITICAL &&
            ((finding->harm == HARM_IN_LATENCY && are_served && (slowest || finding->severity == SK_NOTE)) ||
             (is_before_reading(finding) && !can_delay(context, finding, spare_ms, false)))) {
            finding->severity = SK_NOTE;
            finding->advice = "nothing, while requests are served";
        }
}

/* Beside a symptom, what is too small to cause it or another is a distraction. */
static void play_down_bystanders(struct rule_context *context)
{
    array_each (finding, &context->findings->list)
        if (finding->severity == SK_WARNING && !finding->explains && is_before_reading(finding) &&
            !can_delay(context, finding, context->thresholds.latency_ms, false))
            finding->severity = SK_NOTE;
}

static bool may_meet(const struct finding *a, const struct finding *b)
{
    return !a->row || !b->row || a->row == b->row;
}

/* The id of what a description says that it explains; or NULL. A request may pass from one shard to another, so the
 * description's own findings need not be on the same one. */
static const char *named_effect(const struct findings *findings, const struct finding *cause)
{
    if (cause->section)
        section_each (entry, cause->section, "explains")
            if (findings_warn_of(findings, entry->value))
                return entry->value;
    array_each (effect, &findings->list)
        if (effect->section && effect->severity >= SK_WARNING && (cause->section || may_meet(effect, cause)) &&
            section_matches(effect->section, "because", cause->id))
            return effect->id;
    return NULL;
}

static bool leads_to(const struct findings *findings, const char *id, const char *wanted)
{
    for (size_t steps = 0; id && steps <= findings->list.count; steps++) {
        if (equal(id, wanted))
            return true;
        const char *next = NULL;
        array_each (finding, &findings->list)
            next = !next && equal(finding->id, id) ? finding->explains : next;
        id = next;
    }
    return id;
}

static bool has_causes(const struct findings *findings, const struct finding *effect)
{
    return array_find(cause, &findings->list,
                      cause->explains && equal(cause->explains, effect->id) && effect->severity >= SK_WARNING);
}

static void link_causes(struct rule_context *context, const struct finding *symptom)
{
    struct findings *findings = context->findings;
    array_each (finding, &findings->list) {
        if (finding->severity < SK_WARNING || finding->harm == HARM_SYMPTOM || finding->harm == HARM_NONE ||
            (symptom && is_before_reading(finding) &&
             !can_delay(context, finding, symptom->delay_ms * EXPLAINING_FRACTION, true)))
            continue;
        const char *effect = named_effect(findings, finding);
        if (effect && !leads_to(findings, effect, finding->id))
            finding->explains = effect;
        else if (symptom && !(finding->harm == HARM_OUTSIDE && symptom->requests))
            finding->explains = symptom->id;
    }
    /* What the application measured has its cause outside only if it has none within. */
    if (symptom && !has_causes(findings, symptom))
        array_each (finding, &findings->list)
            if (finding->harm == HARM_OUTSIDE && finding->severity >= SK_WARNING && !finding->explains)
                finding->explains = symptom->id;
}

static void leave_unexplained(struct rule_context *context, struct finding *symptom)
{
    scoped_text struct text unchecked = { 0 };
    text_add(&unchecked, "other nodes");
    array_each (check, &context->findings->skipped)
        if (!equal(check->reason, EXPLAINED_ELSEWHERE) && rule_named(check->id)->harm != HARM_SYMPTOM)
            text_add(&unchecked, ", %s", check->id);
    finding_add_text(symptom, "not_checked", finding_printf(context, "%s", text_string(&unchecked)));
    symptom->message = finding_printf(context, "%s That is unexplained: no cause was found here. Not checked: %s.",
                                      symptom->message, text_string(&unchecked));
}

struct ordering {
    const struct findings *findings;
    ARRAY(struct finding) list; /* with room for all */
    bool *is_placed;
};

static void place_causes(struct ordering *ordering, const char *effect, uint32_t depth);

/* With the others of its id and chain, and then their causes. */
static void place(struct ordering *ordering, const struct finding *first, uint32_t depth)
{
    const struct findings *findings = ordering->findings;
    const bool is_explained = has_causes(findings, first);
    array_each (finding, &findings->list) {
        bool *is_placed = &ordering->is_placed[finding - findings->list.items];
        const bool is_alike = (depth || is_explained) && finding->severity >= SK_WARNING &&
                              equal(finding->id, first->id) &&
                              equal(finding->explains ? finding->explains : "", first->explains ? first->explains : "");
        if (*is_placed || (finding != first && !is_alike))
            continue;
        *is_placed = true;
        ordering->list.items[ordering->list.count] = *finding;
        ordering->list.items[ordering->list.count++].depth = depth;
    }
    if (is_explained)
        place_causes(ordering, first->id, depth + 1);
}

/* Those with causes of their own come first. */
static void place_causes(struct ordering *ordering, const char *effect, uint32_t depth)
{
    for (int round = 0; round < 2; round++)
        array_each (cause, &ordering->findings->list)
            if (!ordering->is_placed[cause - ordering->findings->list.items] && cause->explains &&
                equal(cause->explains, effect) && (round || has_causes(ordering->findings, cause)))
                place(ordering, cause, depth);
}

/* The step for the deepest of its first causes that has one to take. */
static void pass_up_advice(struct findings *findings, struct finding *head)
{
    uint32_t depth = 0;
    for (const struct finding *cause = head + 1; cause <= array_last(&findings->list) && cause->depth >= depth;
         cause++) {
        if (!cause->depth && !equal(cause->id, head->id))
            break;
        if (cause->depth == depth && !equal(cause->id, cause[-1].id))
            break;
        const bool is_queue = cause->section && cause->harm == HARM_IN_LATENCY;
        if (cause->depth > depth && !cause->yields_advice && !(head->is_shed && is_queue))
            head->advice = cause->advice;
        depth = cause->depth;
    }
}

static void put_in_order(struct findings *findings)
{
    scoped_free bool *is_placed = calloc(findings->list.count + 1, sizeof *is_placed);
    struct ordering ordering = { .findings = findings, .is_placed = is_placed };
    if (!is_placed || !array_reserve(&ordering.list, findings->list.count)) {
        findings->strings.exhausted = true;
        return;
    }
    /* What is left after the heads are those whose effect is on another shard's chain. */
    for (int round = 0; round < 2; round++)
        array_each (finding, &findings->list)
            if (!is_placed[finding - findings->list.items] && (round || !finding->explains))
                place(&ordering, finding, 0);
    if (ordering.list.count)
        memcpy(findings->list.items, ordering.list.items, ordering.list.count * sizeof *ordering.list.items);
    array_free(&ordering.list);
    array_each (finding, &findings->list)
        if (!finding->depth)
            pass_up_advice(findings, finding);
}

/* What is explained is as grave as its gravest cause. */
static void pass_up_severity(struct findings *findings)
{
    array_each (cause, &findings->list)
        array_each (effect, &findings->list)
            if (cause->severity == SK_CRITICAL && cause->explains && !effect->explains &&
                effect->severity == SK_WARNING && leads_to(findings, cause->explains, effect->id))
                effect->severity = SK_CRITICAL;
}

void chain_findings(struct rule_context *context)
{
    struct findings *findings = context->findings;
    struct finding *symptom = NULL;
    excuse_harmless(context);
    array_each (finding, &findings->list)
        symptom = !symptom && finding->harm == HARM_SYMPTOM && finding->delay_ms > 0 ? finding : symptom;
    link_causes(context, symptom);
    if (symptom && has_causes(findings, symptom))
        play_down_bystanders(context);
    else if (symptom)
        leave_unexplained(context, symptom);
    pass_up_severity(findings);
    findings_finish(findings, NULL);
    put_in_order(findings);
}
