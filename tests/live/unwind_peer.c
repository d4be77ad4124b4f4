/* Samples a process, unwinds every sample with our unwinder and with libdwfl's, and compares them frame for frame.
 * Prints counts and each one's time as JSON: unwind_peer PID SAMPLES */
#include "base/clock.h"
#include "perf/ring.h"
#include "trace/stacks.h"

#include <elfutils/libdwfl.h>
#include <inttypes.h>

static ARRAY(struct snapshot) snapshots;
static const struct snapshot *current;
static uint64_t theirs[STACK_DEPTH_LIMIT];
static size_t their_count;

static void keep(void *context, const struct ring *ring, const struct perf_event_header *record)
{
    struct sample_record sample;
    if (record->type != PERF_RECORD_SAMPLE || !record_read_sample(record, &ring->format, &sample) ||
        !sample.snapshot.stack_bytes)
        return;
    sample.snapshot.stack =
        memcpy(malloc(sample.snapshot.stack_bytes), sample.snapshot.stack, sample.snapshot.stack_bytes);
    if (!array_add(&snapshots, sample.snapshot))
        abort();
}

static pid_t next_thread(Dwfl *session, void *argument, void **thread_argument)
{
    const bool first = !*thread_argument;
    *thread_argument = session;
    return first ? dwfl_pid(session) : 0;
}

static bool read_memory(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
    const uint64_t start = current->registers.values[arch.stack_pointer];
    /* A slot that an epilogue has popped lies below the copy; the register has that value again. */
    if (address < start && start - address <= 128) {
        *word = current->registers.values[arch.frame_pointer];
        return true;
    }
    if (address < start || address - start + sizeof *word > current->stack_bytes)
        return false;
    memcpy(word, current->stack + (address - start), sizeof *word);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *argument)
{
    dwfl_thread_state_register_pc(thread, current->registers.pc);
    return dwfl_thread_state_registers(thread, 0, (unsigned)__builtin_popcountll(current->registers.known),
                                       current->registers.values);
}

static int on_frame(Dwfl_Frame *frame, void *argument)
{
    Dwarf_Addr pc;
    if (their_count == STACK_DEPTH_LIMIT || !dwfl_frame_pc(frame, &pc, NULL))
        return DWARF_CB_ABORT;
    theirs[their_count++] = pc;
    return DWARF_CB_OK;
}

static int no_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base, const char *file,
                         const char *link, GElf_Word checksum, char **found)
{
    return -1;
}

static void unwind_theirs(Dwfl *session, const struct snapshot *snapshot)
{
    current = snapshot;
    their_count = 0;
    dwfl_getthread_frames(session, dwfl_pid(session), on_frame, NULL);
}

/* Ours is the address within the call, and libdwfl's the one after it. */
static bool same_frames(Dwfl *session, const struct code_address *ours, size_t count)
{
    for (size_t i = 0; i < count && count == their_count; i++) {
        GElf_Addr bias = 0;
        Dwfl_Module *module = dwfl_addrmodule(session, theirs[i]);
        if (!module || !dwfl_module_getelf(module, &bias) || theirs[i] - bias - ours[i].offset > (i > 0))
            return false;
    }
    return count == their_count;
}

static Dwfl *attach(pid_t pid)
{
    static const Dwfl_Callbacks files = { .find_elf = dwfl_linux_proc_find_elf, .find_debuginfo = no_debug_file };
    static const Dwfl_Thread_Callbacks state = { .next_thread = next_thread,
                                                 .memory_read = read_memory,
                                                 .set_initial_registers = set_registers };
    Dwfl *session = dwfl_begin(&files);
    if (dwfl_linux_proc_report(session, pid) != 0 || dwfl_report_end(session, NULL, NULL) != 0 ||
        !dwfl_attach_state(session, NULL, pid, &state, NULL))
        abort();
    return session;
}

static void take_samples(pid_t pid, size_t count)
{
    static uint64_t spare[RECORD_LIMIT_BYTES / sizeof(uint64_t)];
    struct ring ring;
    if (ring_open(&ring,
                  &(struct ring_request){
                      .tid = pid, .cpu = -1, .frequency_hz = 1999, .stack_bytes = 32768, .budget_bytes = 8 << 20 },
                  NULL) < 0)
        abort();
    for (const uint64_t end_ns = now_ns() + 60 * NS_PER_SECOND; snapshots.count < count && now_ns() < end_ns;
         usleep(10000))
        ring_drain(&ring, spare, keep, NULL);
    ring_close(&ring);
}

int main(int argc, char **argv)
{
    const pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    take_samples(pid, strtoul(argv[2], NULL, 10));
    static struct module_set modules;
    static struct address_space space;
    static struct code_address ours[STACK_DEPTH_LIMIT];
    space = (struct address_space){ .modules = &modules, .host = host_open(NULL, NULL, NULL), .pid = pid };
    Dwfl *session = attach(pid);
    if (address_space_read_maps(&space, NULL) < 0)
        return 1;
    bool truncated;
    size_t frames = 0;
    size_t cut = 0;
    size_t equal_stacks = 0;

    /* Both are timed from cold, so ours pays for filling its cache. */
    const uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    array_each (snapshot, &snapshots)
        frames += unwind(&space, snapshot, ours, STACK_DEPTH_LIMIT, &truncated);
    const uint64_t middle_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    array_each (snapshot, &snapshots)
        unwind_theirs(session, snapshot);
    const uint64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

    array_each (snapshot, &snapshots) {
        const size_t count = unwind(&space, snapshot, ours, STACK_DEPTH_LIMIT, &truncated);
        unwind_theirs(session, snapshot);
        cut += truncated;
        if (same_frames(session, ours, count))
            equal_stacks++;
        else if (count)
            fprintf(stderr, "at %s+%#" PRIx64 ": %zu frames, and libdwfl has %zu\n", ours[0].module->path,
                    ours[0].offset, count, their_count);
    }
    printf("{\"samples\":%zu,\"equal\":%zu,\"truncated\":%zu,\"frames\":%zu,\"our_ns\":%" PRIu64
           ",\"their_ns\":%" PRIu64 "}\n",
           snapshots.count, equal_stacks, cut, frames, middle_ns - start_ns, end_ns - middle_ns);
    dwfl_end(session);
}
