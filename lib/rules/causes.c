#include "rules/causes.h"

static bool have_one_cause(const struct finding *a, const struct finding *b)
{
    static const char *const naming[] = { "cgroup", "intruder", "cause", "call",
                                          "group",  "source",   "class", "mountpoint" };
    const bool of_activity = a->traits.course == COURSE_STALLS && *finding_text(a, "activity");
    bool same = equal(a->id, b->id) && a->severity == b->severity && a->pid == b->pid && a->shard >= 0 &&
                b->shard >= 0 && a->shard != b->shard && a->depth == b->depth;
    if (of_activity)
        return same && equal(finding_text(a, "activity"), finding_text(b, "activity"));
    for (size_t i = 0; same && i < COUNT_OF(naming); i++)
        same = equal(finding_text(a, naming[i]), finding_text(b, naming[i]));
    const char *place_key = a->traits.place_key;
    return same && (!place_key || equal(finding_text(a, place_key), finding_text(b, place_key)));
}

/* The first figure that its own rule gave. */
static double size_of(const struct finding *finding)
{
    static const char common[] = "load, cpu, utilization, stall_reports, overrun, irq, intruder_pid";
    for (size_t i = 0; i < finding->evidence_count; i++)
        if (!finding->evidence[i].text && !pattern_list_matches(common, finding->evidence[i].key))
            return finding->evidence[i].number;
    return finding->evidence_count ? finding->evidence[0].number : 0;
}

bool join_findings(const struct findings *findings, cause_array *causes)
{
    array_each (finding, &findings->list) {
        struct cause *known = NULL;
        array_each (cause, causes)
            known = !known && have_one_cause(cause->worst, finding) ? cause : known;
        if (!known && !array_add(causes, (struct cause){ .worst = finding }))
            return false;
        known = known ? known : array_last(causes);
        if (!known->shards && !(known->shards = hwloc_bitmap_alloc()))
            return false;
        if (finding->shard >= 0)
            hwloc_bitmap_set(known->shards, (unsigned)finding->shard);
        known->worst = size_of(finding) > size_of(known->worst) ? finding : known->worst;
        known->count++;
    }
    return true;
}

void causes_free(cause_array *causes)
{
    array_each (cause, causes)
        hwloc_bitmap_free(cause->shards);
    array_free(causes);
}

const char *describe_cause(const struct cause *cause, struct text *text)
{
    const size_t longest_list = 40;
    scoped_text struct text list = { 0 };
    text_cut(text, 0);
    if (cause->count > 1 && strlen(cpus_format(&list, cause->shards, CPUS_KERNEL)) <= longest_list)
        text_add(text, "on shards %s; the worst: ", list.data);
    else if (cause->count > 1)
        text_add(text, "on %d shards; the worst: ", hwloc_bitmap_weight(cause->shards));
    text_add(text, "%s", cause->worst->message);
    return text_string(text);
}

const char *cause_link(const cause_array *causes, const struct cause *cause)
{
    const uint32_t depth = cause->worst->depth;
    const uint32_t before = cause > causes->items ? cause[-1].worst->depth : 0;
    return !depth ? NULL : depth > before ? "because" : depth == before ? "and" : "also";
}

const char *chain_advice(const cause_array *causes, const struct cause *cause)
{
    if (cause < array_last(causes) && cause[1].worst->depth)
        return NULL;
    while (cause > causes->items && cause->worst->depth)
        cause--;
    return cause->worst->advice;
}
