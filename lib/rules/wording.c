#include "rules/wording.h"

#include <ctype.h>

const char *figure_text(struct rule_context *context, double figure)
{
    scoped_text struct text text = { 0 };
    text_add_figure(&text, figure);
    return finding_printf(context, "%s", text_string(&text));
}

const char *duration_text(struct rule_context *context, double ms)
{
    scoped_text struct text text = { 0 };
    text_add_duration(&text, ms);
    return finding_printf(context, "%s", text_string(&text));
}

/* The peer that sends over half of the bytes, or NULL. */
static const char *main_client(const struct rule_context *context)
{
    const struct peer_share *busiest = &context->ledger->connections.busiest;
    return busiest->amount > busiest->of / 2 ? busiest->name : NULL;
}

/* NULL when it is not known. */
static const char *value_of(struct rule_context *context, const char *name, const struct labels *labels,
                            const struct finding *finding)
{
    const char *label = series_label(&(struct series){ .labels = labels }, name);
    const struct evidence *figure = finding ? finding_evidence(finding, name) : NULL;
    if (equal(name, "shard"))
        return context->shard ? finding_printf(context, "%d", context->shard->thread->shard) : NULL;
    if (*label)
        return shell_word(&context->findings->strings, label);
    if (equal(name, "client") && main_client(context))
        return shell_word(&context->findings->strings, main_client(context));
    if (equal(name, "pid"))
        return finding_printf(context, "%d", context->ledger->trace->pid);
    return figure && !figure->text ? figure_text(context, figure->number) : NULL;
}

const char *fill_sentence(struct rule_context *context, const char *sentence, const struct labels *labels,
                          const struct finding *finding)
{
    scoped_text struct text filled = { 0 };
    while (*sentence) {
        const size_t length = *sentence == '%' ? figure_name_length(sentence + 1) : 0;
        const char *name = length ? finding_printf(context, "%.*s", (int)length, sentence + 1) : "";
        const char *value = length ? value_of(context, name, labels, finding) : NULL;
        if (!length)
            text_add_bytes(&filled, sentence, 1);
        else if (value)
            text_add(&filled, "%s", value);
        else
            while (*name)
                text_add(&filled, "%c", toupper(*name++));
        sentence += 1 + length + (sentence[0] == '%' && sentence[1] == '%');
    }
    return finding_printf(context, "%s", text_string(&filled));
}

const char *section_sentence(struct rule_context *context, const struct section *section, const char *key,
                             const struct finding *finding)
{
    scoped_text struct text sentence = { 0 };
    if (section)
        section_each (entry, section, key)
            if (main_client(context) || !strstr(entry->value, "%client"))
                text_join(&sentence, " ", "%s", entry->value);
    return sentence.length ? fill_sentence(context, sentence.data, NULL, finding) : NULL;
}

const char *advise_ticket(struct rule_context *context, const char *option)
{
    return finding_printf(context, "only the program's makers can mend that; for their ticket, %s",
                          follow_up_command(context, option));
}
