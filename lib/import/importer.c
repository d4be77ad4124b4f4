#include "import/readers.h"

#include "base/name.h"
#include "base/number.h"
#include "log/decode.h"
#include "trace/compact.h"

#define THREAD_LIMIT 16384
/* Below this are the kernel's own threads. */
#define LEAST_PID 300
/* Sums of counts must stay exact in a double. */
#define COUNT_LIMIT (UINT64_C(1) << 48)
/* One address in twenty ends a call by chance. */
#define LEAST_CALLERS_TO_JUDGE 4
/* In place of a build ID, so that an address is not taken for a name's index. */
#define BARE_MARK "bare"

bool import_has_program(const struct importer *importer, const char *module)
{
    const char *name = base_name(module);
    const char *rest = importer->program ? after_prefix(base_name(importer->program->path), name) : NULL;
    return rest && (!*name || !*rest || *rest == '.');
}

uint32_t import_address(struct importer *importer, uint64_t address, const char *module, bool is_caller)
{
    struct stacks *stacks = &importer->trace->stacks;
    struct program *program = import_has_program(importer, module) ? importer->program : NULL;
    /* Some tools give the address that a call returns to, and others the call's last byte. */
    if (program && is_caller && address && program_shows_calls(program, address)) {
        address -= !program_has_address(program, address, true) && program_has_address(program, address - 1, true);
        importer->callers++;
        importer->calls += program_has_address(program, address, true);
    }
    const uint32_t bare =
        stacks_add_location(stacks, stacks_add_module(stacks, program ? "" : module, BARE_MARK, false), address);
    return bare == NO_INDEX ? NO_INDEX : backtrace_name_location(program, stacks, bare, is_caller);
}

uint32_t import_name(struct importer *importer, char *name, const char *module, bool in_kernel, bool is_caller)
{
    struct stacks *stacks = &importer->trace->stacks;
    const char *digits = importer->program && !in_kernel ? after_prefix(name, "0x") : NULL;
    uint64_t address;
    if (digits && scan_hex(&digits, &address) && !*digits)
        return import_address(importer, address, module, is_caller);
    text_cut(&importer->name, 0);
    name_add_normalized(&importer->name, *name ? name : "[unknown]");
    const char *function = text_string(&importer->name);
    if (!importer->module_path || in_kernel != importer->module_is_kernel || !equal(module, importer->module_path)) {
        importer->module = stacks_add_module(stacks, in_kernel ? "[kernel]" : module, "", in_kernel);
        importer->module_path = pool_string(&stacks->strings, module);
        importer->module_is_kernel = in_kernel;
    }
    /* There are no addresses, so the name's own index stands for one. */
    const uint32_t location =
        stacks_add_location(stacks, importer->module, pool_add(&stacks->strings, function, importer->name.length));
    if (location == NO_INDEX || stacks->locations.items[location].frame_count)
        return location;
    const bool unnamed = (*function == '[' && ends_with(function, "]") && !equal(function, "[plt]")) ||
                         after_prefix(function, "0x") || strstr(function, "+0x");
    return stacks_name(stacks, location, &(struct source_frame){ .function = function }, 1, unnamed) ? location
                                                                                                     : NO_INDEX;
}

void import_event(struct importer *importer, const char *event)
{
    if (!pattern_list_matches("*cycles*, cpu-clock*, task-clock*, cpu, samples, sample, on-cpu, on_cpu", event))
        importer->trace->event = pool_string(&importer->trace->strings, event);
}

/* stackcollapse-perf.pl --tid writes "name-PID/TID". */
static char *without_tid(struct importer *importer, char *name)
{
    char *dash = strrchr(name, '-');
    if (dash && strchr(dash, '/') && !dash[1 + strspn(dash + 1, DIGITS "?/")]) {
        *strchr(dash, '/') = '\0';
        importer->has_ids = true;
    }
    return name;
}

/* The length of a name without the "-N" at its end, or 0. */
static size_t length_before_number(const char *name, size_t length)
{
    size_t end = length;
    while (end && strchr(DIGITS "?", name[end - 1]))
        end--;
    return end > 1 && end < length && name[end - 1] == '-' ? end - 1 : 0;
}

/* With --pid it writes "name-PID". A shard's name ends in a number too, but no two end in the same one. */
static bool names_end_in_pids(const struct trace *trace)
{
    scoped(pool_free) struct pool numbers = { 0 };
    bool has_two_numbers = false;
    array_each (thread, &trace->threads) {
        const size_t length = length_before_number(thread->name, strlen(thread->name));
        if (!length)
            return false;
        has_two_numbers |= length_before_number(thread->name, length) != 0;
        pool_string(&numbers, thread->name + length);
    }
    if (has_two_numbers || numbers.entries.count == trace->threads.count)
        return has_two_numbers;
    /* A shard's helper has its number, but a process's main thread has none. */
    return !array_find(number, &numbers.entries, strtoul((const char *)number->bytes + 1, NULL, 10) < LEAST_PID);
}

/* The PIDs are kept only where they tell several processes apart. */
static void split_pids(struct trace *trace)
{
    bool are_several = false;
    array_each (thread, &trace->threads) {
        const size_t length = length_before_number(thread->name, strlen(thread->name));
        if (!length)
            continue;
        parse_id(thread->name + length + 1, &thread->pid);
        thread->name = pool_substring(&trace->strings, thread->name, length);
        are_several |= thread->pid != trace->threads.items->pid;
    }
    array_each (thread, &trace->threads)
        thread->pid = are_several ? thread->pid : 0;
}

int import_samples(struct importer *importer, const char *thread_name, const struct stack *stack, uint64_t count,
                   sk_error *error)
{
    struct trace *trace = importer->trace;
    if (!count)
        return 0;
    if (count > COUNT_LIMIT || (importer->samples += count) > COUNT_LIMIT || trace->threads.count > THREAD_LIMIT)
        return fail(error, SK_BAD_INPUT, "this is past the limit of 2^48 samples or %d threads; take a shorter part",
                    THREAD_LIMIT);
    text_cut(&importer->name, 0);
    text_add(&importer->name, "%s", thread_name);
    const char *name = importer->name.data ? without_tid(importer, importer->name.data) : "";
    const struct event counted = { .kind = EVENT_SAMPLE,
                                   .cpu = -1,
                                   .count = count,
                                   .thread = pool_add(&importer->thread_names, name, strlen(name)),
                                   .stack = stacks_add(&trace->stacks, stack) };
    /* Negative ids keep the threads apart without passing for real ones. */
    const struct trace_thread thread = { .tid = -1 - (int32_t)trace->threads.count,
                                         .shard = -1,
                                         .role = ROLE_PLAIN,
                                         .name = name,
                                         .sampled = true,
                                         .profiled = true };
    if (counted.thread == NO_INDEX || (counted.thread == trace->threads.count && !trace_add_thread(trace, &thread)))
        return fail_memory(error);
    trace_add_event(trace, counted);
    trace_compact(trace);
    return trace->strings.exhausted ? fail_memory(error)
                                    : stacks_check_size(&trace->stacks, trace_item_bytes(trace), error);
}

static int check_fit(const struct importer *importer, const char *name, sk_error *error)
{
    const struct program *program = importer->program;
    if (!program || importer->knows_build)
        return 0;
    const char *build_id = *program->binary->build_id ? program->binary->build_id : NO_BUILD_ID;
    if (!array_find(module, &importer->trace->stacks.modules, equal(module->build_id, build_id)))
        return fail(error, SK_BAD_INPUT, "%s has no bare address of a program named as %s; drop --debug-file", name,
                    program->path);
    if (importer->callers >= LEAST_CALLERS_TO_JUDGE && importer->calls * 2 < importer->callers)
        return fail(error, SK_BAD_INPUT, "the addresses in %s do not fit %s; give --debug-file the very build that ran",
                    name, program->path);
    if (importer->callers < LEAST_CALLERS_TO_JUDGE)
        trace_remark(importer->trace,
                     "%s has no build ID to check, so its names are right only if %s is of the build that ran", name,
                     program->path);
    return 0;
}

static int read_with(profile_reader *read, struct importer *importer, struct input *input, sk_error *error)
{
    const char *name = input->source.name;
    if (read(importer, input, error) < 0 || check_fit(importer, name, error) < 0)
        return -1;
    if (importer->has_ids || (read == folded_read && names_end_in_pids(importer->trace)))
        split_pids(importer->trace);
    if (trace_has_samples(importer->trace))
        return 0;
    return fail(error, SK_BAD_INPUT, "%s has no samples; %s", name,
                read == folded_read ? "give folded stacks, a line 'thread;caller;callee COUNT' each"
                                    : "take the profile again, under load");
}

int profile_import(enum file_format format, struct input *input, struct trace *trace,
                   const struct import_options *options, sk_error *error)
{
    static profile_reader *const readers[FORMAT_OTHER + 1] = { [FORMAT_PERF_SCRIPT] = perf_script_read,
                                                               [FORMAT_FLAME_GRAPH] = flame_graph_read,
                                                               [FORMAT_PPROF] = pprof_read,
                                                               [FORMAT_CPU_PROFILE] = cpu_profile_read };
    struct program program;
    struct debug_search search = options ? options->debug : (struct debug_search){ 0 };
    const char *file = take(search.file);
    struct importer importer = { .trace = trace,
                                 .room_bytes = trace->stacks.room_bytes ? trace->stacks.room_bytes : UINT64_MAX,
                                 .program = file ? &program : NULL };
    search.target_root_fd = -1;
    const int result = file && program_open(&program, file, file, &search, options->budget, error) < 0
                           ? -1
                           : read_with(readers[format] ? readers[format] : folded_read, &importer, input, error);
    if (file)
        program_close(&program);
    pool_free(&importer.thread_names);
    text_free(&importer.name);
    return result;
}
