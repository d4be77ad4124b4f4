#include "analysis/culprits.h"

#include "analysis/kernel_frames.h"
#include "analysis/ranking.h"

#define FRAMES_SHOWN 12
#define TELLING_FRACTION (1.0 / 3)

/* Clearing a transparent huge page, and compacting memory to get one, happen under these. */
static const char huge_page_frames[] = "*huge_pmd_anonymous_page, do_huge_pmd_wp_page";
static const char huge_page_threads[] = "khugepaged, kcompactd*";
static const char lock_frames[] = "rwsem_*, *down_read*, *down_write*, call_rwsem_*";
/* These take the lock of the address space themselves. */
static const char mapping_frames[] =
    "vm_mmap_pgoff, __vm_munmap, do_mprotect_pkey, *madvise*, *sys_brk, *mremap, do_mlock, *do_user_addr_fault, "
    "*do_page_fault, lock_mm_and_find_vma, *mmap_*_lock*, *get_user_pages*, *gup_*, __mm_populate";
/* From Linux 6.4, each mapping has a lock of its own too. */
static const char mapping_lock_frames[] = "*vma_start_write*, __vma_enter_locked, __vma_start_exclude_readers";
/* A worker that runs these only tells that the disk is done. */
static const char completion_frames[] = "*_ioend*, *end_io*, *_endio*, iomap_dio_complete*";
static const char full_pipe_frames[] = "*pipe_write, unix_stream_sendmsg, unix_dgram_sendmsg, *tty_write";
static const char reading_frames[] = "*_read, *_readv, *recv*, *splice*";
static const char maps_frames[] = "m_start, m_next, m_stop, show_smap*, show_numa_map, pagemap_read";

const char *holdup_name(enum holdup holdup)
{
    static const char *const names[] = { [HOLDUP_MMAP_LOCK] = "mmap_lock",
                                         [HOLDUP_HUGE_PAGES] = "huge-pages",
                                         [HOLDUP_XFS] = "xfs",
                                         [HOLDUP_READER] = "reader" };
    return names[holdup];
}

static enum holdup holdup_of(const struct stacks *stacks, uint32_t stack)
{
    enum holdup found = HOLDUP_NONE;
    bool takes_lock = false;
    for (struct walk walk = walk_begin(stacks, stack); walk_next(&walk) && walk.kernel;) {
        const char *function = walk.frame->function;
        if (pattern_list_matches(huge_page_frames, function))
            return HOLDUP_HUGE_PAGES;
        if (found)
            continue;
        if (pattern_list_matches(mapping_lock_frames, function) ||
            (takes_lock && pattern_list_matches(mapping_frames, function)))
            found = HOLDUP_MMAP_LOCK;
        else if (pattern_list_matches("xfs_*, xlog_*", function))
            found = HOLDUP_XFS;
        else if (pattern_list_matches(full_pipe_frames, function))
            found = HOLDUP_READER;
        takes_lock = pattern_list_matches(lock_frames, function);
    }
    return found;
}

/* Deepest first, without the scheduler, our own hook and the call's entry. NULL when no frame has a name. */
static const char *describe_kernel_frames(struct ledger *ledger, uint32_t stack)
{
    scoped_text struct text line = { 0 };
    unsigned shown = 0;
    for (struct walk walk = walk_begin(&ledger->trace->stacks, stack);
         shown < FRAMES_SHOWN && walk_next(&walk) && walk.kernel;) {
        const char *function = walk.frame->function;
        if (equal(function, "__schedule")) {
            text_cut(&line, 0);
            shown = 0;
        } else if (*function != '[' && kernel_frame_kind(function) != KERNEL_CALL_ENTRY &&
                   (shown || !pattern_list_matches("schedule, schedule_preempt_disabled", function))) {
            text_join(&line, " <- ", "%s", function);
            shown++;
        }
    }
    return shown ? pool_string(&ledger->strings, text_string(&line)) : NULL;
}

/* An interrupt wakes in the name of whatever it interrupts. So we need the whole stack, with names, and none in it. */
static bool is_true_waker(const struct stacks *stacks, uint32_t stack)
{
    bool has_names = false;
    for (struct walk walk = walk_begin(stacks, stack); walk_next(&walk);) {
        const enum kernel_frame kind = kernel_frame_kind(walk.frame->function);
        if (kind == KERNEL_INTERRUPT || kind == KERNEL_SOFTIRQ ||
            pattern_list_matches(completion_frames, walk.frame->function))
            return false;
        has_names |= *walk.frame->function != '[';
    }
    return has_names && !stacks_get(stacks, stack)->truncated;
}

static bool has_frame(const struct stacks *stacks, uint32_t stack, const char *patterns)
{
    for (struct walk walk = walk_begin(stacks, stack); walk_next(&walk);)
        if (pattern_list_matches(patterns, walk.frame->function))
            return true;
    return false;
}

bool blame_sleep(struct ledger *ledger, const struct event *sleep, const struct event *waker, struct stall *stall)
{
    const struct stacks *stacks = &ledger->trace->stacks;
    if (sleep) {
        stall->kernel_stack = describe_kernel_frames(ledger, sleep->stack);
        stall->holdup = holdup_of(stacks, sleep->stack);
    }
    if (!waker || !waker->file || !is_true_waker(stacks, waker->stack))
        return true;
    if (waker->state == STALL_OURS)
        return stall->holdup != HOLDUP_MMAP_LOCK;
    if (pattern_list_matches(huge_page_threads, waker->file))
        stall->holdup = HOLDUP_HUGE_PAGES;
    /* Another writer only hands on the pipe's lock, and a signal only ends the wait. */
    if (stall->holdup != HOLDUP_READER || has_frame(stacks, waker->stack, reading_frames))
        stall->culprit = (struct culprit){ waker->file, waker->pid, has_frame(stacks, waker->stack, maps_frames) };
    return true;
}

void blame_kernel_time(struct ledger *ledger, uint32_t stack, struct stall *stall)
{
    const struct event *shown = NULL;
    double total = 0;
    double huge = 0;
    array_each (seen, &stall->stacks) {
        total += (double)seen->count;
        if (holdup_of(&ledger->trace->stacks, seen->stack) != HOLDUP_HUGE_PAGES)
            continue;
        huge += (double)seen->count;
        shown = shown ? shown : seen;
    }
    const bool is_huge = shown && huge >= total * TELLING_FRACTION;
    stall->kernel_stack = describe_kernel_frames(ledger, is_huge ? shown->stack : stack);
    if (!is_huge)
        return;
    stall->holdup = HOLDUP_HUGE_PAGES;
    stall->culprit.name = "huge pages";
}

struct stall main_holdup(const struct shard_ledger *shard, bool (*fits)(const struct stall *stall, const void *context),
                         const void *context)
{
    scoped_ranking struct ranking holdups = { 0 };
    scoped_ranking struct ranking culprits = { 0 };
    double total_ms = 0;
    array_each (stall, &shard->stalls) {
        if (!fits(stall, context))
            continue;
        total_ms += stall->length_ms;
        if (stall->holdup || stall->culprit.name)
            ranking_add(&holdups, stall->holdup ? NULL : stall->culprit.name, stall->holdup, stall, stall->length_ms);
        if (stall->culprit.name)
            ranking_add(&culprits, stall->culprit.name, stall->holdup, stall, stall->length_ms);
    }
    if (!ranking_finish(&holdups) || !ranking_finish(&culprits) || !holdups.entries.count ||
        holdups.entries.items[0].weight < total_ms * TELLING_FRACTION)
        return (struct stall){ 0 };
    const struct ranked *holdup = &holdups.entries.items[0];
    const struct ranked *culprit = array_find(entry, &culprits.entries, entry->kind == holdup->kind);
    if (culprit && culprit->weight >= holdup->weight * TELLING_FRACTION)
        return *(const struct stall *)culprit->detail;
    struct stall blameless = *(const struct stall *)holdup->detail;
    blameless.culprit = (struct culprit){ 0 };
    return blameless;
}
