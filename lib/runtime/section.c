#include "runtime/section.h"

#include "base/number.h"

#include <ctype.h>
#include <stdio.h>

/* A finding's evidence and an incident's id have room for this much. */
#define FIGURE_LIMIT 8
#define NAME_LIMIT_BYTES 31

const char *const section_kind_names[] = {
    [SECTION_REQUESTS] = "requests", [SECTION_ACTIVITY] = "activity", [SECTION_FINDING] = "finding", NULL
};

const char *const built_in_figure_names[BUILT_IN_FIGURE_COUNT] = {
    [FIGURE_OF_LOAD] = "load",     [FIGURE_OF_FOREGROUND] = "foreground", [FIGURE_OF_BACKGROUND] = "background",
    [FIGURE_OF_FRAMES] = "frames", [FIGURE_OF_STALLS] = "stalls",         [FIGURE_OF_LONGEST_STALL] = "longest_stall",
};

enum value_kind {
    VALUE_TEXT,
    VALUE_ID,
    VALUE_CHOICE,
    VALUE_SENTENCE,
    VALUE_EXPRESSION,
    VALUE_FIGURE,
    VALUE_HISTOGRAM,
};

/* Where a key may stand. */
enum place {
    IN_ALL_REQUESTS = 1 << 0,
    IN_REQUESTS = 1 << 1,
    IN_ACTIVITY = 1 << 2,
    IN_FINDING = 1 << 3,
};

static const struct section_key {
    const char *name;
    unsigned places;
    enum value_kind kind;
    bool is_single, is_required;
    const char *choices;
} keys[] = {
    { "served", IN_REQUESTS, VALUE_EXPRESSION, .is_required = true },
    { "timed_out", IN_REQUESTS, .kind = VALUE_EXPRESSION },
    { "failed", IN_REQUESTS | IN_ALL_REQUESTS, .kind = VALUE_EXPRESSION },
    { "shed", IN_REQUESTS | IN_ALL_REQUESTS, .kind = VALUE_EXPRESSION },
    { "latency", IN_REQUESTS, .kind = VALUE_HISTOGRAM },
    { "plural", IN_REQUESTS, VALUE_TEXT, .is_single = true },
    { "optional", IN_REQUESTS, VALUE_CHOICE, .is_single = true, .choices = "yes" },
    { "finished", IN_ALL_REQUESTS, .kind = VALUE_EXPRESSION },
    { "waiting", IN_ALL_REQUESTS, .kind = VALUE_EXPRESSION },
    { "shed_advice", IN_ALL_REQUESTS, .kind = VALUE_SENTENCE },
    { "frame", IN_ACTIVITY | IN_FINDING, .kind = VALUE_TEXT },
    { "fallback", IN_ACTIVITY, .kind = VALUE_TEXT },
    { "group", IN_ACTIVITY, .kind = VALUE_TEXT },
    { "background", IN_ACTIVITY, VALUE_CHOICE, .is_single = true, .choices = "yes" },
    { "polls", IN_ACTIVITY, VALUE_CHOICE, .is_single = true, .choices = "yes" },
    { "loop_overhead", IN_ACTIVITY, VALUE_CHOICE, .is_single = true, .choices = "yes" },
    { "figure", IN_FINDING, .kind = VALUE_FIGURE },
    { "when", IN_FINDING, VALUE_EXPRESSION, .is_required = true },
    { "scope", IN_FINDING, VALUE_CHOICE, .is_single = true, .choices = "shard, node" },
    { "severity", IN_FINDING, VALUE_CHOICE, .is_single = true, .choices = "note, cause, warning, critical" },
    { "message", IN_FINDING, VALUE_SENTENCE, .is_required = true },
    { "advice", IN_ALL_REQUESTS | IN_ACTIVITY, .kind = VALUE_SENTENCE },
    { "advice", IN_FINDING, VALUE_SENTENCE, .is_required = true },
    { "explains", IN_FINDING, .kind = VALUE_ID },
    { "because", IN_FINDING, .kind = VALUE_ID },
    { "replaces", IN_FINDING, .kind = VALUE_ID },
};

static enum place place_of(const struct section *section)
{
    return section->kind == SECTION_FINDING    ? IN_FINDING
           : section->kind == SECTION_ACTIVITY ? IN_ACTIVITY
           : *section->name                    ? IN_REQUESTS
                                               : IN_ALL_REQUESTS;
}

static const struct section_key *find_key(const struct section *section, const char *name)
{
    for (const struct section_key *key = keys; key < keys + COUNT_OF(keys); key++)
        if ((key->places & place_of(section)) && strcasecmp(key->name, name) == 0)
            return key;
    return NULL;
}

static bool is_id(const char *text)
{
    return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

bool section_read_heading(const char *heading, struct pool *strings, struct section *section, const char **fault)
{
    char copy[SELECTOR_BYTES];
    snprintf(copy, sizeof copy, "%s", heading);
    char *rest = trim(copy);
    const char *word = strsep(&rest, " \t");
    *section = (struct section){ .cause = "" };
    while (section_kind_names[section->kind] && strcasecmp(section_kind_names[section->kind], word) != 0)
        section->kind++;
    rest = rest ? trim(rest) : NULL;
    const char *name = !rest ? "" : section->kind == SECTION_FINDING ? strsep(&rest, " \t") : rest;
    section->name = pool_string(strings, name);
    if (section->kind == SECTION_FINDING && rest)
        section->cause = pool_string(strings, trim(rest));
    *fault = NULL;
    if (section->kind == SECTION_FINDING && (!is_id(name) || (*section->cause && !is_id(section->cause))))
        *fault = "must be [finding ID] or [finding ID CAUSE], in small letters, digits and -";
    else if (section->kind == SECTION_ACTIVITY && (!*name || equal(name, "other")))
        *fault = "needs a name of its own, as in [activity compaction]";
    else if (strlen(name) > NAME_LIMIT_BYTES)
        *fault = "has a name of over 31 bytes; shorten it";
    return section->kind < SECTION_KIND_COUNT;
}

const char *figure_split(const char *value, char name[SELECTOR_BYTES])
{
    const size_t length = figure_name_length(value);
    snprintf(name, SELECTOR_BYTES, "%.*s", (int)length, value);
    return value + length + strspn(value + length, " \t=");
}

double unit_seconds(const char *unit)
{
    return equal(unit, "s")    ? 1
           : equal(unit, "ms") ? 1e-3
           : equal(unit, "us") ? 1e-6
           : equal(unit, "ns") ? 1e-9
                               : (double)NAN;
}

double histogram_split(const char *value, struct selector *selector)
{
    return selector_scan(&value, selector) || !ends_with(selector->name, "_bucket")
               ? (double)NAN
               : unit_seconds(value + strspn(value, " \t"));
}

static bool has_figure(void *context, const char *name, double *value)
{
    const struct section *section = context;
    char own[SELECTOR_BYTES];
    *value = NAN;
    for (size_t i = 0; section->kind == SECTION_FINDING && i < BUILT_IN_FIGURE_COUNT; i++)
        if (equal(built_in_figure_names[i], name))
            return true;
    section_each (entry, section, "figure")
        if (figure_split(entry->value, own) && equal(own, name))
            return true;
    return false;
}

static const char *check_expression(struct section *section, const char *text)
{
    const struct expression_input input = { NULL, section->may_inherit ? NULL : has_figure, section };
    return expression_evaluate(text, &input, &(double){ 0 });
}

static bool is_placeholder(struct section *section, const char *name)
{
    return equal(name, "shard") || equal(name, "pid") || equal(name, "client") ||
           has_figure(section, name, &(double){ 0 });
}

static const char *check_sentence(struct section *section, const char *text)
{
    char name[SELECTOR_BYTES];
    for (const char *next = text; (next = strchr(next, '%')); next += 1 + (next[1] == '%'))
        if (figure_split(next + 1, name) && *name && !section->may_inherit && !is_placeholder(section, name))
            return "has a %figure that is not known; define it above, with 'figure = NAME VALUE', or write %% for %";
    return NULL;
}

static const char *check_figure(struct section *section, const char *value)
{
    char name[SELECTOR_BYTES];
    const char *expression = figure_split(value, name);
    size_t count = 0;
    section_each (entry, section, "figure")
        count++;
    if (!*name || expression == value + strlen(name) || is_placeholder(section, name) || equal(name, "cause"))
        return "must be a new name, in small letters, digits and _, and then its value";
    return count == FIGURE_LIMIT ? "is one more than the 8 that a finding may have"
                                 : check_expression(section, expression);
}

static const char *check_value(struct section *section, const struct section_key *key, const char *value,
                               struct pool *strings)
{
    switch (key->kind) {
    case VALUE_ID:
        return is_id(value) ? NULL : "must be one finding's id, such as slow-requests";
    case VALUE_CHOICE:
        return pattern_list_matches(key->choices, value) ? NULL : pool_format(strings, "can only be: %s", key->choices);
    case VALUE_SENTENCE:
        return check_sentence(section, value);
    case VALUE_EXPRESSION:
        return check_expression(section, value);
    case VALUE_FIGURE:
        return check_figure(section, value);
    case VALUE_HISTOGRAM:
        return isnan(histogram_split(value, &(struct selector){ 0 }))
                   ? "must be a metric that ends in _bucket, and the unit of its bounds: s, ms, us or ns"
                   : NULL;
    default:
        return NULL;
    }
}

const char *section_add(struct section *section, const char *key, const char *value, struct pool *strings)
{
    const struct section_key *known = find_key(section, key);
    if (!known) {
        scoped_text struct text names = { 0 };
        for (const struct section_key *other = keys; other < keys + COUNT_OF(keys); other++)
            if (other->places & place_of(section))
                text_join(&names, ", ", "%s", other->name);
        return pool_format(strings, "is no key of this section; use one of %s", text_string(&names));
    }
    if (known->is_single && section_value(section, known->name))
        return "is given twice; keep one";
    /* A line is short, and a series may have had many names. */
    if (known->kind == VALUE_EXPRESSION && after_prefix(value, "or ") && section->entries.count &&
        array_last(&section->entries)->key == known->name)
        value = pool_format(strings, "%s %s", section->entries.items[--section->entries.count].value, value);
    char lowered[SELECTOR_BYTES] = "";
    for (size_t i = 0; value[i] && i + 1 < sizeof lowered; i++)
        lowered[i] = (char)tolower((unsigned char)value[i]);
    value = pool_string(strings, known->kind == VALUE_CHOICE || known->kind == VALUE_ID ? lowered : value);
    const char *fault = check_value(section, known, value, strings);
    return fault || array_add(&section->entries, (struct section_entry){ known->name, value })
               ? fault
               : "does not fit in memory";
}

const char *section_lacks(const struct section *section)
{
    for (const struct section_key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (key->is_required && (key->places & place_of(section)) && !section_value(section, key->name))
            return key->name;
    return NULL;
}

const char *section_inherit(struct section *section, const struct section *parent, struct pool *strings)
{
    struct section own = *section;
    const struct section *const sources[] = { parent, &own };
    const char *fault = NULL;
    memset(&section->entries, 0, sizeof section->entries);
    section->may_inherit = false;
    /* Figures come before their uses. */
    for (int round = 0; round < 2; round++)
        for (size_t i = !parent; i < COUNT_OF(sources); i++)
            array_each (entry, &sources[i]->entries) {
                if (fault || equal(entry->key, "figure") == round || (!i && section_value(&own, entry->key)))
                    continue;
                fault = section_add(section, entry->key, entry->value, strings);
                fault = fault ? pool_format(strings, "'%s' %s", entry->key, fault) : NULL;
            }
    array_free(&own.entries);
    return fault || !section_lacks(section) ? fault
                                            : pool_format(strings, "has no '%s'; add one", section_lacks(section));
}

const char *section_value(const struct section *section, const char *key)
{
    section_each (entry, section, key)
        return entry->value;
    return NULL;
}

bool section_matches(const struct section *section, const char *key, const char *name)
{
    section_each (entry, section, key)
        if (pattern_matches(entry->value, name))
            return true;
    return false;
}

void section_visit_series(const struct section *section, const struct expression_input *input)
{
    array_each (entry, &section->entries) {
        const enum value_kind kind = find_key(section, entry->key)->kind;
        struct selector selector;
        if (kind == VALUE_HISTOGRAM && !isnan(histogram_split(entry->value, &selector)))
            input->series(input->context, &selector, USE_RISE);
        else if (kind == VALUE_FIGURE)
            expression_evaluate(figure_split(entry->value, selector.name), input, &(double){ 0 });
        else if (kind == VALUE_EXPRESSION)
            expression_evaluate(entry->value, input, &(double){ 0 });
    }
}
