/* Whether a file runs forward or backward in time. */
#pragma once

#include "base/map.h"
#include "log/entry.h"

/* Each report of a stall comes when it has about doubled. The first interval is the threshold and more, so the second
 * report is a little under twice the first. */
static inline bool has_doubled(uint64_t earlier_ms, uint64_t later_ms)
{
    return later_ms * 10 >= earlier_ms * 14 && later_ms * 10 <= earlier_ms * 26 && later_ms > earlier_ms;
}

struct log_order {
    bool newest_first;
    bool lines_reversed; /* those of each trace too, as by tac or journalctl -r */
    bool is_guessed;     /* from the lengths of stalls, for want of times */
    bool is_in_doubt;    /* those hint at newest first, too weakly to go by */
};

/* Of the entries of one file. */
struct log_order log_order_of(const struct log_entry *entries, size_t count);
