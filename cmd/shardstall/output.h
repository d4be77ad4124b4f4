/* Stalls and decoded addresses as text or JSON. */
#pragma once

#include "common/command.h"
#include "log/groups.h"

struct style {
    const char *program; /* the binary's name, or NULL */
    bool full_names;
};

/* A line for each function at the location, or an object for each added to `frames` if that is not NULL. */
void show_location(const struct style *style, const struct stacks *stacks, uint32_t index, json_t *frames);

/* One stall, as it comes. */
void print_stall(const struct stacks *stacks, const struct stall_set *stall, uint32_t stack);

void print_groups(const struct style *style, const struct stall_log *log, const stall_group_array *groups, size_t most);

/* Makes findings of the largest groups, for the page to open on. */
int add_group_findings(const struct style *style, const stall_group_array *groups, sk_report *report, sk_error *error);

json_t *groups_json(const struct style *style, const struct stall_log *log, const stall_group_array *groups);
