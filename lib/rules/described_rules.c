/* The findings that a runtime description gives. */
#include "rules/wording.h"

#include "base/number.h"

/* What a finding's frames take of the shards that it is about. */
struct framed {
    double percent;
    const struct stall *longest;
    unsigned stalls;
};

struct trial {
    const struct section *section;
    struct framed framed;
    double built_in[BUILT_IN_FIGURE_COUNT];
    struct finding figures; /* only its evidence */
};

static bool read_figure(void *context, const char *name, double *value)
{
    const struct trial *trial = context;
    const struct evidence *own = finding_evidence(&trial->figures, name);
    *value = own ? own->number : (double)NAN;
    for (size_t i = 0; i < BUILT_IN_FIGURE_COUNT; i++)
        *value = equal(built_in_figure_names[i], name) ? trial->built_in[i] : *value;
    return true;
}

static void add_frames(const struct shard_ledger *shard, uint64_t mark, struct framed *framed)
{
    shard_each_count (counted, shard) {
        const struct stack_class *class = &shard->classes[counted->stack];
        if ((class->marks & mark) && class->state <= STATE_KERNEL)
            framed->percent += (double)counted->count * shard->per_sample;
    }
    array_each (stall, &shard->stalls)
        if ((stall->marks & mark) && stall->length_ms >= RECURRING_STALL_MS) {
            framed->stalls++;
            framed->longest =
                !framed->longest || stall->length_ms > framed->longest->length_ms ? stall : framed->longest;
        }
}

/* Shares are means over the shards, and stalls their sum. */
static void measure(const struct rule_context *context, struct trial *trial)
{
    const struct ledger *ledger = context->ledger;
    const uint64_t mark = mark_of(ledger->runtime, trial->section);
    const double count = context->shard ? 1 : (double)ledger->shards.count;
    bool has_names = mark;
    bool has_stalls = mark;
    array_each (shard, &ledger->shards) {
        if (context->shard && shard != context->shard)
            continue;
        trial->built_in[FIGURE_OF_LOAD] += shard->load / count;
        trial->built_in[FIGURE_OF_FOREGROUND] += shard->foreground_load / count;
        trial->built_in[FIGURE_OF_BACKGROUND] += shard->background / count;
        has_names &= shard->thread->sampled && shard->method == METHOD_RULES && window_is_timed(ledger->window);
        has_stalls &= shard->has_heartbeat;
        if (has_names)
            add_frames(shard, mark, &trial->framed);
    }
    has_stalls &= has_names;
    trial->built_in[FIGURE_OF_FRAMES] = has_names ? trial->framed.percent / count : (double)NAN;
    trial->built_in[FIGURE_OF_STALLS] = has_stalls ? trial->framed.stalls : (double)NAN;
    trial->built_in[FIGURE_OF_LONGEST_STALL] = !has_stalls             ? (double)NAN
                                               : trial->framed.longest ? trial->framed.longest->length_ms
                                                                       : 0;
}

static const char *describe_lack(struct rule_context *context, const struct trial *trial, const char *lack)
{
    const struct ledger *ledger = context->ledger;
    if (*lack)
        return lack;
    if (isnan(ledger->selection.seconds))
        return selection_lack(&ledger->selection);
    return section_value(trial->section, "frame") && isnan(trial->built_in[FIGURE_OF_STALLS])
               ? "it takes function names and a heartbeat"
               : "a load is unknown";
}

static void add_described(struct rule_context *context, struct trial *trial)
{
    const struct section *section = trial->section;
    const sk_severity severity = section_matches(section, "severity", "note")       ? SK_NOTE
                                 : section_matches(section, "severity", "critical") ? SK_CRITICAL
                                                                                    : SK_WARNING;
    struct finding *finding = finding_add(context, severity, "", "");
    /* A description may add a cause to one of our own findings. */
    const struct rule *namesake = rule_named(section->name);
    finding->id = section->name;
    finding->traits = namesake->traits;
    finding->section = section;
    finding->harm = section_matches(section, "severity", "cause") ? HARM_IN_LATENCY
                    : namesake->harm == HARM_OUTSIDE              ? HARM_OUTSIDE
                                                                  : HARM_ALWAYS;
    finding_add_text(finding, "cause", *section->cause ? section->cause : NULL);
    for (size_t i = 0; i < trial->figures.evidence_count; i++)
        finding_add_number(finding, trial->figures.evidence[i].key, trial->figures.evidence[i].number);
    for (size_t i = 0; i < BUILT_IN_FIGURE_COUNT; i++)
        finding_add_number(&trial->figures, built_in_figure_names[i], trial->built_in[i]);
    finding->message = section_sentence(context, section, "message", &trial->figures);
    finding->advice = section_sentence(context, section, "advice", &trial->figures);
    finding_add_number(finding, "percent", trial->built_in[FIGURE_OF_FRAMES]);
    const struct stall *stall = trial->framed.longest;
    if (!stall)
        return;
    finding_add_number(finding, "count", trial->framed.stalls);
    finding_add_number(finding, "longest_ms", stall->length_ms);
    finding_add_text(finding, "function", stall->function);
    finding_add_text(finding, "stack", stall->stack);
}

/* Of the context's shard, or of all together. Returns why it cannot be told, or NULL. */
static const char *try_section(struct rule_context *context, const struct section *section)
{
    struct trial trial = { .section = section };
    struct selection_scope scope = { .index = &context->ledger->selection,
                                     .shard = context->shard ? context->shard->thread->shard : ALL_SHARDS,
                                     .figure = read_figure,
                                     .context = &trial };
    char name[SELECTOR_BYTES];
    const char *lack = "";
    bool is_unknown = false;
    measure(context, &trial);
    array_each (entry, &section->entries) {
        const bool is_figure = equal(entry->key, "figure");
        if (!is_figure && !equal(entry->key, "when"))
            continue;
        const double value = selection_evaluate(&scope, is_figure ? figure_split(entry->value, name) : entry->value);
        if (isnan(value) && !*lack)
            lack = finding_printf(context, "%s", scope.lack);
        if (is_figure)
            finding_add_number(&trial.figures, finding_printf(context, "%s", name), clamp(value, -1e18, 1e18));
        else if (value == 0)
            return NULL;
        is_unknown |= !is_figure && isnan(value);
    }
    if (is_unknown)
        return describe_lack(context, &trial, lack);
    add_described(context, &trial);
    return NULL;
}

/* Of several sections with one id, the first that holds speaks for a shard. */
static bool is_told(const struct rule_context *context, const struct section *section)
{
    return array_find(finding, &context->findings->list,
                      finding->section && finding->row == context->shard && equal(finding->id, section->name));
}

static const char *run_section(struct rule_context *context, const struct section *section)
{
    const char *reason = NULL;
    context_set_shard(context, NULL);
    if (section_matches(section, "scope", "node"))
        return is_told(context, section) ? NULL : try_section(context, section);
    array_each (shard, &context->ledger->shards) {
        context_set_shard(context, shard);
        const char *own = shard->thread->shard < 0                                ? "there are no shards"
                          : !shard->thread->profiled || is_told(context, section) ? NULL
                                                                                  : try_section(context, section);
        reason = own ? own : reason;
    }
    return reason;
}

static const char *check_described(struct rule_context *context)
{
    runtime_each_section (section, context->ledger->runtime, SECTION_FINDING) {
        const char *reason = run_section(context, section);
        context_add_outcome(context, section->name, reason, true);
    }
    return NOT_APPLICABLE;
}

const struct rule described_rule = {
    .id = "", .scope = SCOPE_WINDOW, .check = check_described, .watched = true, .unlisted = true
};
