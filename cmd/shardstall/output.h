/* Groups of stalls and other backtraces, as text or JSON. */
#pragma once

#include "log/groups.h"
#include "shardstall/frames.h"

/* One stall, as it comes. */
void print_stall(const struct stacks *stacks, const struct trace_set *stall, uint32_t stack);

/* At most `most` groups of each kind. */
void print_groups(const struct style *style, const struct stall_log *log, const struct trace_groups *groups,
                  size_t most);

/* Makes findings of the largest groups of stalls, for the page to open on. */
int add_group_findings(const struct style *style, const trace_group_array *groups, sk_report *report, sk_error *error);

int print_groups_json(const struct style *style, const struct stall_log *log, const struct trace_groups *groups,
                      const string_array *remarks);
