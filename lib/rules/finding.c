#include "rules/finding.h"

#include "base/text.h"

#include <math.h>

struct finding *findings_add(struct findings *findings, struct finding finding)
{
    finding.order += findings->list.count;
    if (array_add(&findings->list, finding))
        return array_last(&findings->list);
    findings->strings.exhausted = true;
    findings->overflow = finding;
    return &findings->overflow;
}

void finding_add_number(struct finding *finding, const char *key, double number)
{
    if (isfinite(number) && finding->evidence_count < EVIDENCE_LIMIT)
        finding->evidence[finding->evidence_count++] = (struct evidence){ .key = key, .number = number };
}

void finding_add_text(struct finding *finding, const char *key, const char *text)
{
    if (text && finding->evidence_count < EVIDENCE_LIMIT)
        finding->evidence[finding->evidence_count++] = (struct evidence){ .key = key, .text = text };
}

const struct evidence *finding_evidence(const struct finding *finding, const char *key)
{
    for (size_t i = 0; i < finding->evidence_count; i++)
        if (equal(finding->evidence[i].key, key))
            return &finding->evidence[i];
    return NULL;
}

const char *finding_text(const struct finding *finding, const char *key)
{
    const struct evidence *evidence = finding_evidence(finding, key);
    return evidence && evidence->text ? evidence->text : "";
}

static int gravest_first(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    return a->severity != b->severity ? COMPARE(b->severity, a->severity) : COMPARE(a->order, b->order);
}

int findings_finish(struct findings *findings, sk_error *error)
{
    array_sort(&findings->list, gravest_first);
    return findings->strings.exhausted ? fail_memory(error) : 0;
}

bool findings_reach(const struct findings *findings, sk_severity severity)
{
    return array_find(finding, &findings->list, finding->severity >= severity);
}

bool findings_warn_of(const struct findings *findings, const char *id)
{
    return array_find(finding, &findings->list, finding->severity >= SK_WARNING && equal(finding->id, id));
}

void findings_free(struct findings *findings)
{
    array_free(&findings->list);
    array_free(&findings->passed);
    array_free(&findings->skipped);
    pool_free(&findings->strings);
}

const char *severity_name(sk_severity severity)
{
    return severity == SK_CRITICAL ? "critical" : severity == SK_WARNING ? "warning" : "note";
}

const char *shell_word(struct pool *strings, const char *word)
{
    if (*word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,/:@")])
        return pool_string(strings, word);
    scoped_text struct text quoted = { 0 };
    for (; *word; word++)
        text_add(&quoted, *word == '\'' ? "'\\''" : "%c", *word);
    return pool_format(strings, "'%s'", text_string(&quoted));
}
