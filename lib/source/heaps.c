#include "source/heaps.h"

#include "host/pages.h"

#include "base/number.h"

#define SAVED_PAGES "shardkit/pages/%d"

static int sample(struct placed_process *process, const range_list *ranges, int32_t pid, int32_t shard, uint64_t start,
                  uint64_t end, sk_error *error)
{
    scoped_array node_pages_array counts = { 0 };
    if (pages_sample(pid, ranges, start, end, &counts, error) < 0)
        return -1;
    array_each (count, &counts)
        if (!array_add(&process->heaps, (struct heap){ .shard = shard, .where = *count }))
            return fail_memory(error);
    return 0;
}

uint64_t heap_spacing(const sk_target *target)
{
    const uint64_t all_bytes = UINT64_C(1) << target->runtime->heap_alignment_bits;
    uint64_t spacing = UINT64_C(1) << target->runtime->heap_shard_bits;
    while (spacing < all_bytes && spacing > 1 && target->row_count > all_bytes / spacing)
        spacing /= 2;
    return spacing;
}

/* The first aligned mapping that has another at every shard's distance from it, or 0. */
static uint64_t find_heap_base(const sk_target *target, const range_list *ranges)
{
    const struct runtime *runtime = target->runtime;
    array_each (range, ranges) {
        bool fits = runtime->heap_alignment_bits && runtime->heap_shard_bits &&
                    range->start % (UINT64_C(1) << runtime->heap_alignment_bits) == 0;
        row_each (thread, target) {
            const uint64_t start = range->start + (uint64_t)thread->shard * heap_spacing(target);
            const struct memory_range *own = fits ? array_floor(ranges, start) : NULL;
            fits = own && start < own->end;
        }
        if (fits)
            return range->start;
    }
    return 0;
}

static int read_live(struct placed_process *process, sk_error *error)
{
    const sk_target *target = process->target;
    scoped_array range_list ranges = { 0 };
    if (target->runtime->worker_titles.count) {
        row_each (thread, target)
            if (pages_read_ranges(target->host, thread->pid, &ranges, error) < 0 ||
                sample(process, &ranges, thread->pid, thread->shard, 0, UINT64_MAX, error) < 0)
                return -1;
        return 0;
    }
    if (pages_read_ranges(target->host, target->pid, &ranges, error) < 0)
        return -1;
    const uint64_t base = find_heap_base(target, &ranges);
    if (!base)
        return sample(process, &ranges, target->pid, -1, 0, UINT64_MAX, error);
    const uint64_t spacing = heap_spacing(target);
    row_each (thread, target) {
        const uint64_t start = base + (uint64_t)thread->shard * spacing;
        if (sample(process, &ranges, target->pid, thread->shard, start, start + spacing, error) < 0)
            return -1;
    }
    return 0;
}

/* Lines of "SHARD NODE PAGES", where SHARD is "all" for the whole process. */
static int read_saved(struct placed_process *process, sk_error *error)
{
    scoped_free char *text = host_read(process->target->host, NULL, SAVED_PAGES, process->target->pid);
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        struct heap heap = { .shard = -1 };
        uint64_t node;
        parse_id(strsep(&line, " "), &heap.shard);
        const char *cursor = line;
        if (!cursor || !scan_decimal(&cursor, &node) || node >= CPUS_MAX || !scan_decimal(&cursor, &heap.where.pages))
            continue;
        heap.where.node = (int32_t)node;
        if (!array_add(&process->heaps, heap))
            return fail_memory(error);
    }
    return text ? 0 : fail(error, SK_NOT_FOUND, "the saved tree does not say where the pages were");
}

int heaps_read(struct placed_process *process, sk_error *error)
{
    const struct host *host = process->target->host;
    if (!host->live)
        return read_saved(process, error);
    if (read_live(process, error) < 0)
        return -1;
    char path[64];
    scoped_text struct text saved = { 0 };
    array_each (heap, &process->heaps) {
        text_add(&saved, heap->shard < 0 ? "all" : "%d", heap->shard);
        text_add(&saved, " %d %llu\n", heap->where.node, (unsigned long long)heap->where.pages);
    }
    snprintf(path, sizeof path, SAVED_PAGES, process->target->pid);
    host_keep(host, path, "%s", text_string(&saved));
    return 0;
}
