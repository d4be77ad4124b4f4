/* Lists and masks of CPUs, as the kernel and taskset write them, in hwloc bitmaps. Shard lists use them too. */
#pragma once

#include "base/scoped.h"
#include "base/text.h"

#include <hwloc/bitmap.h>

/* Eight times the most CPUs that Linux can be built for. */
#define CPUS_MAX 65536

DEFINE_SCOPED(struct hwloc_bitmap_s, hwloc_bitmap_free)
#define scoped_cpus scoped(hwloc_bitmap_free_scoped)

#define cpus_each(cpu, cpus) for (int cpu = hwloc_bitmap_first(cpus); cpu >= 0; cpu = hwloc_bitmap_next(cpus, cpu))

/* Reads "0-3,8,16-31:2". An error names the bad part. Empty text is the empty set. */
hwloc_bitmap_t cpus_parse_list(const char *list, sk_error *error);

/* Reads "0xff", "ff", or the kernel's groups of 32 bits such as "ffff0000,00000000". */
hwloc_bitmap_t cpus_parse_mask(const char *mask, sk_error *error);

enum cpus_style {
    CPUS_KERNEL,  /* two neighbours are "0-1" */
    CPUS_TASKSET, /* two neighbours are "0,1" */
};

/* Replaces the content of `text` with the list, and returns it. */
const char *cpus_format(struct text *text, hwloc_const_bitmap_t cpus, enum cpus_style style);

/* The same for a mask in hex, as taskset prints it. */
const char *cpus_format_mask(struct text *text, hwloc_const_bitmap_t cpus);

/* The one CPU in the set, or -1 when it has none or several. */
int cpus_only(hwloc_const_bitmap_t cpus);

static inline bool cpus_has(hwloc_const_bitmap_t cpus, int cpu)
{
    return cpu >= 0 && hwloc_bitmap_isset(cpus, (unsigned)cpu);
}
