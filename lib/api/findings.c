#include "api/findings.h"

#include "api/sized.h"

int copy_out_finding(const struct findings *findings, size_t index, sk_finding *finding)
{
    if (index >= findings->list.count)
        return -1;
    const struct finding *found = &findings->list.items[index];
    const sk_finding own = { .id = found->id,
                             .message = found->message,
                             .advice = found->advice,
                             .severity = found->severity,
                             .shard = found->shard,
                             .explains = found->explains,
                             .pid = found->pid };
    return copy_out(finding, &own, sizeof own);
}

int copy_out_skipped(const struct findings *findings, size_t index, sk_skipped *skipped)
{
    if (index >= findings->skipped.count)
        return -1;
    const struct skipped_check *check = &findings->skipped.items[index];
    return copy_out(skipped, &(sk_skipped){ .id = check->id, .reason = check->reason }, sizeof *skipped);
}
