#include "shardcheck/show.h"

#include "common/table.h"

struct listing {
    struct table table;
    json_t *threads; /* NULL for text */
};

static void add_thread(struct listing *listing, const sk_target *target, const struct target_thread *thread)
{
    scoped_cpus hwloc_bitmap_t cpus = task_read_affinity(target->host, thread->pid, thread->tid);
    scoped_text struct text list = { 0 };
    scoped_text struct text mask = { 0 };
    const int32_t shard = thread->role == ROLE_SHARD ? thread->shard : -1;
    if (!cpus)
        return;
    if (listing->threads) {
        json_array_append_new(listing->threads,
                              json_pack("{si si so so so so}", "pid", thread->pid, "tid", thread->tid, "name",
                                        json_text(thread->name), "shard", json_from(shard, 0), "cpus", json_cpus(cpus),
                                        "mask", json_text(cpus_format_mask(&mask, cpus))));
        return;
    }
    table_id(&listing->table, thread->pid);
    table_id(&listing->table, thread->tid);
    table_cell(&listing->table, "%s", thread->name);
    table_cell(&listing->table, shard < 0 ? "-" : "%d", shard);
    table_cell(&listing->table, "%s", cpus_format(&list, cpus, CPUS_TASKSET));
    table_cell(&listing->table, "%s", cpus_format_mask(&mask, cpus));
}

int show_affinities(const sk_targets *targets, hwloc_const_bitmap_t shards, bool json)
{
    struct listing listing = { .threads = json ? json_array() : NULL };
    if (!json)
        table_columns(&listing.table, "PID TID <THREAD SHARD CPUS MASK");
    array_each (target, &targets->found)
        array_each (thread, &(*target)->threads)
            if (!shards || cpus_has(shards, thread->shard))
                add_thread(&listing, *target, thread);
    table_print(&listing.table);
    return json ? print_json(json_pack("{si so}", "schema", JSON_SCHEMA, "threads", listing.threads)) : EXIT_DONE;
}
