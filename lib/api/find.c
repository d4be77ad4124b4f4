/* The functions of shardkit.h that find processes. */
#include "host/find.h"
#include "api/sized.h"

const char *sk_version(void)
{
    return SHARDKIT_VERSION;
}

sk_targets *sk_find(const sk_find_options *options, sk_error *error)
{
    sk_find_options own;
    return copy_in(&own, sizeof own, options, error) < 0 ? NULL : targets_find(&own, NULL, error);
}

size_t sk_targets_count(const sk_targets *targets)
{
    return targets->found.count;
}

const sk_target *sk_targets_get(const sk_targets *targets, size_t index)
{
    return index < targets->found.count ? targets->found.items[index] : NULL;
}

int32_t sk_target_pid(const sk_target *target)
{
    return target->pid;
}

const char *sk_target_name(const sk_target *target)
{
    return target->name;
}

const char *sk_target_runtime(const sk_target *target)
{
    return target->runtime ? target->runtime->name : NULL;
}

int sk_target_shard(const sk_target *target, size_t index, sk_shard *shard)
{
    if (index >= target->row_count)
        return -1;
    const struct target_thread *thread = &target->threads.items[index];
    const sk_shard own = { .shard = thread->shard,
                           .pid = thread->pid,
                           .tid = thread->tid,
                           .pinned = cpus_only(thread->cpus) >= 0,
                           .name = thread->name,
                           .cpus = thread->cpu_list };
    return copy_out(shard, &own, sizeof own);
}
