/* Stalls grouped by their stack: by its functions where it has names, and otherwise by its addresses. */
#pragma once

#include "log/decode.h"
#include "log/stall_log.h"

struct stall_group {
    uint32_t stack; /* of its longest stall: the kernel's frames if any, then its own, without the detector's */
    uint64_t count, total_ms, max_ms;
    id_array shards;
    string_array scheduling_groups;
};

/* Largest total first. */
typedef ARRAY(struct stall_group) stall_group_array;

/* A stall's stack as a group has it, named, in the log's table; or NO_INDEX. */
uint32_t stall_shown_stack(struct stall_log *log, struct backtrace_decoder *decoder, const struct stall_set *stall);

/* Fails when the log names another build than the decoder's binary. */
int stall_check_build(const struct stall_log *log, const struct backtrace_decoder *decoder, sk_error *error);

int stall_group(struct stall_log *log, struct backtrace_decoder *decoder, stall_group_array *groups, sk_error *error);
void stall_groups_free(stall_group_array *groups);
