/* The sentences of a report that are no findings: its verdict, and what to keep in mind about its figures. */
#pragma once

#include "rules/report.h"

/* A share that is worth a sentence. */
#define NOTABLE_PERCENT 1.0

/* A zeroed one is empty. */
struct summary_lines {
    string_array list;
    struct pool strings;
};

void describe_verdict(const sk_report *report, struct summary_lines *lines);
void describe_caveats(const struct ledger *ledger, struct summary_lines *lines);
void summary_lines_free(struct summary_lines *lines);

/* Adds "ID, ID (reason)" for each reason. */
void describe_skipped(const struct findings *findings, const char *separator, struct text *text);

bool ledger_has_pools(const struct ledger *ledger);
