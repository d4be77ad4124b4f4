/* The groups of a log hold all its stalls. */
#include "fuzz.h"

#include "log/groups.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped(stall_log_free) struct stall_log log = { 0 };
    scoped(stall_groups_free) stall_group_array groups = { 0 };
    struct backtrace_decoder decoder = { 0 };
    const size_t first = size / 3;
    must(stall_log_feed(&log, (const char *)data, first, NULL) == 0 &&
         stall_log_feed(&log, (const char *)data + first, size - first, NULL) == 0);
    must(stall_log_end_file(&log, NULL) == 0 && stall_group(&log, &decoder, &groups, NULL) == 0);
    uint64_t stalls = 0;
    array_each (group, &groups)
        stalls += group->count;
    must(stalls == log.stalls && log.stalls <= log.reports);
    return 0;
}
