#include "host/task.h"

#include "base/number.h"

#define KERNEL_THREAD_FLAG 0x00200000U
#define ARGUMENTS_LIMIT_BYTES 65536

/* The fields of "stat" are numbered as in proc(5). */
enum stat_field {
    FIELD_PARENT = 4,
    FIELD_START = 22,
    FIELD_CPU = 39,
    FIELD_END = 43,
};

bool task_parse_stat(const char *text, struct task_stat *stat)
{
    /* The name may hold anything, so only the last bracket ends it. */
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    uint64_t fields[FIELD_END] = { 0 };
    size_t next = FIELD_PARENT;
    for (const char *cursor = close + 3; next < FIELD_END && *cursor == ' '; next++)
        if (!scan_decimal(&cursor, &fields[next]))
            skip_words(&cursor, 1);
    if (next <= FIELD_START)
        return false;
    *stat = (struct task_stat){
        .state = close[2],
        .kernel_thread = fields[9] & KERNEL_THREAD_FLAG,
        .parent = (int32_t)fields[FIELD_PARENT],
        .cpu = next > FIELD_CPU && fields[FIELD_CPU] < CPUS_MAX ? (int32_t)fields[FIELD_CPU] : -1,
        .threads = fields[20],
        .minor_faults = fields[10],
        .major_faults = fields[12],
        .user_ticks = fields[14],
        .system_ticks = fields[15],
        .start_ticks = fields[FIELD_START],
        .reaped_minor_faults = fields[11],
        .reaped_major_faults = fields[13],
        .reaped_user_ticks = fields[16],
        .reaped_system_ticks = fields[17],
        .resident_pages = fields[24],
        .io_wait_ticks = fields[42],
        .code_bytes = less_or_zero(fields[27], fields[26]),
        .stack_start = fields[28],
    };
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(close - open - 1), open + 1);
    return true;
}

bool task_parse_schedstat(const char *text, struct task_schedstat *schedstat)
{
    return scan_decimal(&text, &schedstat->run_ns) && scan_decimal(&text, &schedstat->wait_ns) &&
           scan_decimal(&text, &schedstat->timeslices);
}

bool task_read_stat(const struct host *host, int32_t pid, int32_t tid, struct task_stat *stat)
{
    char text[1536];
    return host_read_into(host, text, sizeof text, "proc/%d/task/%d/stat", pid, tid) > 0 && task_parse_stat(text, stat);
}

bool process_read_stat(const struct host *host, int32_t pid, struct task_stat *stat)
{
    char text[1536];
    return host_read_into(host, text, sizeof text, "proc/%d/stat", pid) > 0 && task_parse_stat(text, stat);
}

bool task_read_schedstat(const struct host *host, int32_t pid, int32_t tid, struct task_schedstat *schedstat)
{
    char text[128];
    return host_read_into(host, text, sizeof text, "proc/%d/task/%d/schedstat", pid, tid) > 0 &&
           task_parse_schedstat(text, schedstat);
}

bool task_read_name(const struct host *host, int32_t pid, int32_t tid, char name[TASK_NAME_BYTES])
{
    const ssize_t length = host_read_into(host, name, TASK_NAME_BYTES, "proc/%d/task/%d/comm", pid, tid);
    if (length > 0) {
        if (name[length - 1] == '\n')
            name[length - 1] = '\0';
        return true;
    }
    struct task_stat stat;
    if (!task_read_stat(host, pid, tid, &stat))
        return false;
    memcpy(name, stat.name, TASK_NAME_BYTES);
    return true;
}

hwloc_bitmap_t task_read_affinity(const struct host *host, int32_t pid, int32_t tid)
{
    scoped_free char *status = host_read(host, NULL, "proc/%d/task/%d/status", pid, tid);
    const char *field = status ? field_find(status, "Cpus_allowed_list:") : NULL;
    if (!field)
        return NULL;
    status[(size_t)(field - status) + strcspn(field, "\n")] = '\0';
    hwloc_bitmap_t cpus = cpus_parse_list(field, NULL);
    /* The mask also names CPUs that could be plugged in; taskset leaves those out. */
    if (cpus && host->online && hwloc_bitmap_intersects(cpus, host->online))
        hwloc_bitmap_and(cpus, cpus, host->online);
    return cpus;
}

bool process_read_ids(const struct host *host, int32_t id, int32_t *pid, int32_t *ns_pid)
{
    scoped_free char *status = host_read(host, NULL, "proc/%d/status", id);
    if (!status)
        return false;
    uint64_t value;
    *pid = *ns_pid = field_number(status, "Tgid:", &value) ? (int32_t)value : id;
    const char *nested = field_find(status, *pid == id && field_find(status, "NSpid:") ? "NSpid:" : "NStgid:");
    while (nested && scan_decimal(&nested, &value))
        *ns_pid = (int32_t)value;
    return true;
}

void process_read_arguments(const struct host *host, int32_t pid, struct text *arguments)
{
    char bytes[ARGUMENTS_LIMIT_BYTES];
    const ssize_t length = host_read_into(host, bytes, sizeof bytes, "proc/%d/cmdline", pid);
    text_cut(arguments, 0);
    if (length > 0)
        text_add_bytes(arguments, bytes, (size_t)length);
}

/* What follows the flag in `argument`, or NULL when it is another one. */
static const char *after_flag(const char *argument, const char *flag)
{
    for (; *flag; flag++, argument++)
        if (*flag != *argument && !(*argument && strchr("-_", *flag) && strchr("-_", *argument)))
            return NULL;
    return argument;
}

const char *arguments_find(const struct text *arguments, const char *flag)
{
    const char *start = text_string(arguments);
    const char *end = start + arguments->length;
    const bool one_letter = strlen(flag) == 2;
    const char *value = NULL;
    for (const char *argument = start + strlen(start) + 1; argument < end; argument += strlen(argument) + 1) {
        const char *rest = after_flag(argument, flag);
        if (!rest)
            continue;
        if (*rest == '=')
            value = rest + 1;
        else if (!*rest)
            value = rest + 1 < end && rest[1] != '-' ? rest + 1 : "";
        else if (one_letter)
            value = rest;
    }
    return value;
}
