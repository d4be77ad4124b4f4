#include "source/heartbeat/bpf/programs.h"

#include "base/number.h"
#include "base/text.h"
#include "host/budget.h"
#include "host/pacer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

static const _Alignas(8) uint8_t object_file[] = {
#include "stalls.bpf.inc"
};

static const struct {
    const char *name;
    enum hook hook;
} names[] = { { "shardkit_switch", 0 },
              { "shardkit_waking", 0 },
              { "shardkit_call", HOOK_CALLS },
              { "shardkit_expiry", HOOK_TIMERS },
              { "shardkit_tick", HOOK_TICKS } };

struct loaded {
    struct programs shared;
    size_t threads;
    struct bpf_object *object;
    struct bpf_program *programs[COUNT_OF(names)];
    struct bpf_link *links[COUNT_OF(names)];
    struct ring_buffer *reports;
};

static uint32_t ring_bytes(size_t threads)
{
    return (uint32_t)(threads <= 4 ? MIB : threads <= 32 ? 2 * MIB : 4 * MIB);
}

uint64_t programs_bytes(size_t threads)
{
    return ring_bytes(threads) + threads * (sizeof(struct loop) + sizeof(struct sleep));
}

static int refused(int cause, sk_error *error)
{
    if (cause == EPERM || cause == ENOSYS)
        return fail(error, SK_DENIED,
                    "it is denied; run as root, or with CAP_BPF and CAP_PERFMON (in a container, also allow bpf)");
    errno = cause;
    return fail_errno(error, "this kernel refuses our programs");
}

static struct bpf_map *map_named(const struct loaded *loaded, const char *name)
{
    return bpf_object__find_map_by_name(loaded->object, name);
}

static void *share(const struct loaded *loaded, const char *name, size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map_named(loaded, name)), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* libbpf has a message for each of its steps, and those are the only places at which we can rest. */
static int yield_quietly(enum libbpf_print_level level, const char *format, va_list arguments)
{
    const int saved = errno;
    (void)level, (void)format, (void)arguments;
    pacer_yield();
    errno = saved;
    return 0;
}

/* libbpf has one logger for the whole process, and that may be our caller's. So our threads borrow it in turn. */
static pthread_mutex_t logger_lock = PTHREAD_MUTEX_INITIALIZER;

static libbpf_print_fn_t borrow_logger(void)
{
    pthread_mutex_lock(&logger_lock);
    return libbpf_set_print(yield_quietly);
}

static void return_logger(const libbpf_print_fn_t *logger)
{
    libbpf_set_print(*logger);
    pthread_mutex_unlock(&logger_lock);
}

/* Returns 0, or a negative errno value. */
static int load(struct loaded *loaded, const id_array *tids, unsigned hooks, report_handler *handle, void *context)
{
    scoped(return_logger) __attribute__((unused)) const libbpf_print_fn_t logger = borrow_logger();
    const struct bpf_object_open_opts options = { .sz = sizeof options, .object_name = "shardkit" };
    if (!(loaded->object = bpf_object__open_mem(object_file, sizeof object_file, &options)))
        return -errno;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        loaded->programs[i] = bpf_object__find_program_by_name(loaded->object, names[i].name);
        bpf_program__set_autoload(loaded->programs[i], !names[i].hook || (hooks & names[i].hook));
    }
    bpf_map__set_max_entries(map_named(loaded, "loop_by_tid"), (uint32_t)tids->count);
    bpf_map__set_max_entries(map_named(loaded, "loops"), (uint32_t)tids->count);
    bpf_map__set_max_entries(map_named(loaded, "sleeps"), (uint32_t)tids->count);
    bpf_map__set_max_entries(map_named(loaded, "reports"), ring_bytes(tids->count));
    /* The kernel's verifier starts again at each signal. */
    pacer_hold_signal(true);
    int result = bpf_object__load(loaded->object);
    pacer_hold_signal(false);
    for (uint32_t number = 1; !result && number <= tids->count; number++)
        result = bpf_map_update_elem(bpf_map__fd(map_named(loaded, "loop_by_tid")), &tids->items[number - 1], &number,
                                     BPF_ANY);
    if (result)
        return result;
    struct programs *shared = &loaded->shared;
    return (shared->globals = share(loaded, ".bss", sizeof *shared->globals)) &&
                   (shared->loops = share(loaded, "loops", tids->count * sizeof *shared->loops)) &&
                   (shared->sleeps = share(loaded, "sleeps", tids->count * sizeof *shared->sleeps)) &&
                   (loaded->reports =
                        ring_buffer__new(bpf_map__fd(map_named(loaded, "reports")), handle, context, NULL))
               ? 0
               : -errno;
}

struct programs *programs_load(const id_array *tids, unsigned hooks, report_handler *handle, void *context,
                               sk_error *error)
{
    struct loaded *loaded = allocated(calloc(1, sizeof *loaded), error);
    if (!loaded)
        return NULL;
    loaded->threads = tids->count;
    const int result = load(loaded, tids, hooks, handle, context);
    if (!result)
        return &loaded->shared;
    programs_free(&loaded->shared);
    refused(-result, error);
    return NULL;
}

void programs_free(struct programs *programs)
{
    struct loaded *loaded = (struct loaded *)programs;
    if (!loaded)
        return;
    programs_detach(programs);
    ring_buffer__free(loaded->reports);
    if (programs->globals)
        munmap(programs->globals, sizeof *programs->globals);
    if (programs->loops)
        munmap(programs->loops, loaded->threads * sizeof *programs->loops);
    if (programs->sleeps)
        munmap(programs->sleeps, loaded->threads * sizeof *programs->sleeps);
    bpf_object__close(loaded->object);
    free(loaded);
}

int programs_attach(struct programs *programs, sk_error *error)
{
    struct loaded *loaded = (struct loaded *)programs;
    scoped(return_logger) __attribute__((unused)) const libbpf_print_fn_t logger = borrow_logger();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].hook != HOOK_TICKS && bpf_program__autoload(loaded->programs[i]) && !loaded->links[i] &&
            !(loaded->links[i] = bpf_program__attach(loaded->programs[i])))
            return refused(errno, error);
    return 0;
}

void programs_detach(struct programs *programs)
{
    struct loaded *loaded = (struct loaded *)programs;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        bpf_link__destroy(take(loaded->links[i]));
}

bool programs_run_at(const struct programs *programs, int event_fd)
{
    const struct loaded *loaded = (const struct loaded *)programs;
    return ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(loaded->programs[COUNT_OF(names) - 1])) == 0;
}

void programs_drain(struct programs *programs)
{
    ring_buffer__consume(((struct loaded *)programs)->reports);
}

const char *programs_name_kernel(void *programs, uint64_t address)
{
    const struct loaded *loaded = programs;
    struct bpf_test_run_opts run = { .sz = sizeof run, .ctx_in = &address, .ctx_size_in = sizeof address };
    char *name = loaded->shared.globals->function;
    if (bpf_prog_test_run_opts(bpf_program__fd(bpf_object__find_program_by_name(loaded->object, "shardkit_name")),
                               &run) ||
        !run.retval)
        return NULL;
    /* A module's name may follow. An address without a name is given back as a number. */
    name[after_prefix(name, "0x") ? 0 : strcspn(name, " ")] = '\0';
    /* A system call without arguments has one entry for 32 and for 64 bits, and the kernel gives the first name. */
    const char *call = after_prefix(name, "__ia32_sys_");
    if (call)
        snprintf(name, FUNCTION_NAME_BYTES, "__x64_sys_%s", strdupa(call));
    return name;
}
