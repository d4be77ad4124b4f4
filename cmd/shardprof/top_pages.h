/* What top's screen says in lines of text: the findings, a shard's functions, their callers, and the help. */
#pragma once

#include "shardprof/top_table.h"
#include "shardprof/top_terminal.h"

struct page_line {
    const char *text;
    enum style style;
    const char *function; /* whose callers it opens, as long as the report lasts; or NULL */
};

/* Set the width, and zero the rest. When memory is exhausted, lines are left out. */
struct page {
    int32_t width;
    ARRAY(struct page_line) lines;
    struct pool strings;
};

void page_free(struct page *page);

/* Each of these adds to the page. */

/* The gravest findings or else the verdict, in at most `most_lines`. */
void page_add_verdict(struct page *page, const sk_report *report, size_t most_lines);
/* All of them, with advice, caveats and remarks. */
void page_add_findings(struct page *page, const sk_report *report);
void page_add_requests(struct page *page, const sk_report *report);
/* Its states, its longest recent stall and its functions; unless `brief`, also its time in the kernel and blocked. */
void page_add_shard(struct page *page, const sk_report *report, const struct shard_row *row, bool leaves, bool brief);
void page_add_callers(struct page *page, const sk_report *report, const struct shard_ledger *shard,
                      const char *function);
void page_add_help(struct page *page);
/* `indent` is for the lines after the first. */
void page_add_wrapped(struct page *page, enum style style, int32_t indent, const char *text);
