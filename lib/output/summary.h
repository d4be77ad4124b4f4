/* The sentences of a report that are no findings: its verdict, and what to keep in mind about its figures. */
#pragma once

#include "rules/report.h"

/* A share that is worth a sentence. */
#define NOTABLE_PERCENT 1.0

/* `lines` holds only sentences, in order. These add one such as "Requests: 9,600 reads a second, 96% time out." and
 * "Time goes to: reads 7%.", or nothing.
 */
void describe_requests(const struct ledger *ledger, struct pool *lines);
void describe_activities(const struct ledger *ledger, struct pool *lines);
/* How a verdict without warnings begins: "No warnings", or what little was checked. */
const char *describe_quiet(const struct ledger *ledger, const struct findings *findings);
void describe_verdict(const sk_report *report, struct pool *lines);
void describe_caveats(const struct ledger *ledger, struct pool *lines);

/* Adds "ID, ID (reason)" for each reason. */
void describe_skipped(const struct findings *findings, const char *separator, struct text *text);

/* Adds "9,600 reads a second, p99 2 ms" for each kind that has any, or "none". */
void text_add_requests(struct text *text, const struct requests *requests);

bool ledger_has_pools(const struct ledger *ledger);
