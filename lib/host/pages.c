#include "host/pages.h"

#include "base/number.h"

#include <numa.h>

#define SAMPLED_PAGES 1024

int pages_read_ranges(const struct host *host, int32_t pid, range_list *ranges, sk_error *error)
{
    /* The maps name the process's files, so they are read past any transcript. */
    struct host quiet = *host;
    quiet.transcript = NULL;
    scoped_free char *maps = host_read(&quiet, error, "proc/%d/maps", pid);
    ranges->count = 0;
    for (char *rest = maps; rest;) {
        const char *line = strsep(&rest, "\n");
        struct memory_range range;
        if (scan_hex(&line, &range.start) && *line++ == '-' && scan_hex(&line, &range.end) &&
            after_prefix(line, " rw") && !array_add(ranges, range))
            return fail_memory(error);
    }
    return maps ? 0 : -1;
}

static struct memory_range overlap(const struct memory_range *range, uint64_t start, uint64_t end)
{
    const struct memory_range both = { range->start > start ? range->start : start,
                                       range->end < end ? range->end : end };
    return both.start < both.end ? both : (struct memory_range){ 0 };
}

int pages_sample(int32_t pid, const range_list *ranges, uint64_t start, uint64_t end, node_pages_array *counts,
                 sk_error *error)
{
    const uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t total = 0;
    array_each (range, ranges)
        total += overlap(range, start, end).end - overlap(range, start, end).start;
    /* An odd number of pages apart, or memory interleaved over two nodes would seem to be all on one. */
    const uint64_t stride = ((total / page_bytes / SAMPLED_PAGES + 1) | 1) * page_bytes;
    void *pages[SAMPLED_PAGES];
    int nodes[SAMPLED_PAGES];
    size_t count = 0;
    uint64_t skip = 0;
    array_each (range, ranges) {
        const struct memory_range part = overlap(range, start, end);
        uint64_t address = part.start + skip;
        for (; address < part.end && count < SAMPLED_PAGES; address += stride)
            pages[count++] = (void *)address;
        skip = address > part.end ? address - part.end : 0;
    }
    counts->count = 0;
    /* Without nodes to move them to, this only says where they are. */
    if (count && numa_move_pages(pid, count, pages, NULL, nodes, 0) < 0)
        return fail_errno(error, "cannot ask where the pages of pid %d are", pid);
    qsort(nodes, count, sizeof *nodes, compare_ids);
    for (size_t i = 0; i < count; i++) {
        if (nodes[i] < 0)
            continue;
        if ((!counts->count || array_last(counts)->node != nodes[i]) &&
            !array_add(counts, (struct node_pages){ .node = nodes[i] }))
            return fail_memory(error);
        array_last(counts)->pages++;
    }
    return 0;
}
