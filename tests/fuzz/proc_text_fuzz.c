/* Every file of a saved tree is the input, and each reader of /proc and /sys takes its turn at it. */
#include "fuzz.h"

#include "host/cgroup.h"
#include "host/configured.h"
#include "host/cpu_times.h"
#include "host/interrupts.h"
#include "host/pages.h"
#include "host/sockets.h"
#include "host/thread_reading.h"
#include "host/unix_sockets.h"
#include "host/wait.h"
#include "symbol/address_space.h"
#include "symbol/symbol_index.h"

#include <fcntl.h>
#include <sys/stat.h>

static struct host *host;
static int input_fd;

/* In the working directory, which tests/fuzz/run provides. */
static void make_tree(void)
{
    static const char *const folders[] = { "proc",       "proc/1", "proc/1/task", "proc/1/task/1",
                                           "proc/1/net", "sys",    "sys/fs",      "sys/fs/cgroup" };
    static const char *const files[] = { "proc/stat",
                                         "proc/interrupts",
                                         "proc/1/status",
                                         "proc/1/cgroup",
                                         "proc/1/maps",
                                         "proc/1/cmdline",
                                         "proc/1/net/tcp",
                                         "proc/1/net/udp6",
                                         "proc/1/net/unix",
                                         "proc/1/task/1/stat",
                                         "proc/1/task/1/status",
                                         "proc/1/task/1/sched",
                                         "proc/1/task/1/schedstat",
                                         "proc/1/task/1/comm",
                                         "proc/1/task/1/syscall",
                                         "sys/fs/cgroup/cpu.max",
                                         "sys/fs/cgroup/cpu.stat" };
    char root[] = "tree.XXXXXX";
    must(mkdtemp(root) && (host = host_open(root, NULL, NULL)));
    input_fd = openat(host->root_fd, "input", O_RDWR | O_CREAT, 0600);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        must(mkdirat(host->root_fd, folders[i], 0700) == 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        must(linkat(host->root_fd, "input", host->root_fd, files[i], 0) == 0);
}

static void read_task(void)
{
    struct thread_reading reading;
    scoped_text struct text arguments = { 0 };
    thread_read(host, 1, 1, WITH_SWITCHES, &reading);
    task_read_stat(host, 1, 1, &reading.stat);
    task_read_name(host, 1, 1, reading.stat.name);
    task_read_wait(host, 1, 1, &(struct task_wait){ 0 });
    hwloc_bitmap_free(task_read_affinity(host, 1, 1));
    process_read_ids(host, 1, &(int32_t){ 0 }, &(int32_t){ 0 });
    process_read_arguments(host, 1, &arguments);
    arguments_find(&arguments, "--smp");
    arguments_find(&arguments, "-c");
}

static void read_machine(void)
{
    scoped_array cpu_times_array times = { 0 };
    scoped_array cpu_usage_array usage = { 0 };
    scoped(interrupts_free) struct interrupt_table interrupts = { 0 };
    scoped_array interrupt_rate_array rates = { 0 };
    scoped_array quota_array quotas = { 0 };
    cpu_times_read(host, &times);
    cpu_usage_between(&times, &times, 1, &usage);
    interrupts_read(host, &interrupts);
    interrupts_between(&(struct interrupt_table){ .cpus = interrupts.cpus, .valid = true }, &interrupts, 1, &rates);
    cgroup_read_quotas(host, 1, &quotas);
}

static void read_process(void)
{
    scoped_array range_list ranges = { 0 };
    scoped(module_set_free) struct module_set modules = { 0 };
    scoped(address_space_clear) struct address_space space = { .modules = &modules, .host = host, .pid = 1 };
    scoped(socket_names_free) struct socket_names names = { 0 };
    scoped_array string_array paths = { 0 };
    pages_read_ranges(host, 1, &ranges, NULL);
    address_space_read_maps(&space, NULL);
    socket_describe(&names, host, 1, "socket:[1]");
    unix_sockets_find(host, 1, &(string_array){ (const char *[]){ "*" }, 1, 1 }, &names.strings, &paths, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!host)
        make_tree();
    must(pwrite(input_fd, data, size, 0) == (ssize_t)size && ftruncate(input_fd, (off_t)size) == 0);
    read_task();
    read_machine();
    read_process();
    scoped(symbol_index_free) struct symbol_index kernel = { 0 };
    scoped_free char *settings = fuzz_copy(data, size);
    scoped_text struct text words = { 0 };
    lseek(input_fd, 0, SEEK_SET);
    symbol_index_read_kallsyms(&kernel, input_fd, NULL);
    shell_variable_words(settings, "CPUSET", &words);
    return 0;
}
