#include "host/cgroup.h"

#include "base/number.h"
#include "host/task.h"

static bool lists(const char *controllers, const char *controller)
{
    for (const char *next = controllers; *next; next += strspn(next, ",")) {
        const size_t length = strcspn(next, ",");
        if (length == strlen(controller) && strncmp(next, controller, length) == 0)
            return true;
        next += length;
    }
    return false;
}

/* The part of `path` below the cgroup that is mounted there, or NULL when it is outside. Without a table of mounts,
 * the whole path. */
static const char *below_mount(const struct host *host, const char *mount_point, const char *path)
{
    scoped_free char *table = host_read(host, NULL, "proc/self/mountinfo");
    const char *rest = table ? NULL : path;
    for (char *lines = table; lines;) {
        char *line = strsep(&lines, "\n");
        const char *fields[5];
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!fields[4] || !equal(fields[4] + 1, mount_point))
            continue;
        rest = equal(fields[3], "/") ? path : after_prefix(path, fields[3]);
        rest = rest && (!*rest || *rest == '/') ? rest : NULL;
    }
    return rest;
}

static bool place(const struct host *host, const char *mount, const char *path, struct cgroup *cgroup)
{
    cgroup->mount_length =
        (size_t)snprintf(cgroup->directory, CGROUP_PATH_BYTES, "sys/fs/cgroup%s%.200s", *mount ? "/" : "", mount);
    /* A path that climbs lies outside our cgroup namespace. */
    if (!host_has_directory(host, "%s", cgroup->directory) || strstr(path, "/.."))
        return false;
    /* In a container, only its own cgroup may be mounted, and the target's may be another. */
    if (!host_has_directory(host, "%s%s", cgroup->directory, path) &&
        !(path = below_mount(host, cgroup->directory, path)))
        return false;
    snprintf(cgroup->directory + cgroup->mount_length, CGROUP_PATH_BYTES - cgroup->mount_length, "%s",
             equal(path, "/") ? "" : path);
    return true;
}

bool cgroup_find(const struct host *host, int32_t pid, const char *controller, struct cgroup *cgroup)
{
    scoped_free char *text =
        pid == OWN_PROCESS ? host_read(host, NULL, "proc/self/cgroup") : host_read(host, NULL, "proc/%d/cgroup", pid);
    const char *unified_path = NULL;
    for (char *rest = text; rest;) {
        char *path = strsep(&rest, "\n");
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        cgroup->unified = false;
        if (path && lists(controllers, controller))
            return place(host, controllers, path, cgroup) || place(host, controller, path, cgroup);
        if (path && !*controllers)
            unified_path = path;
    }
    cgroup->unified = true;
    return unified_path &&
           place(host, host_has_directory(host, "sys/fs/cgroup/unified") ? "unified" : "", unified_path, cgroup);
}

bool cgroup_ascend(struct cgroup *cgroup)
{
    char *slash = strrchr(cgroup->directory + cgroup->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash;
}

/* False without a limit, which reads "max" or -1. */
static bool read_limit(const struct host *host, const struct cgroup *cgroup, uint64_t *quota_us, uint64_t *period_us)
{
    if (!cgroup->unified)
        return host_read_number(host, quota_us, "%s/cpu.cfs_quota_us", cgroup->directory) &&
               host_read_number(host, period_us, "%s/cpu.cfs_period_us", cgroup->directory);
    char text[64];
    const char *cursor = text;
    return host_read_into(host, text, sizeof text, "%s/cpu.max", cgroup->directory) > 0 &&
           scan_decimal(&cursor, quota_us) && scan_decimal(&cursor, period_us);
}

bool cgroup_read_quotas(const struct host *host, int32_t pid, quota_array *quotas)
{
    struct quota quota;
    quotas->count = 0;
    if (!cgroup_find(host, pid, "cpu", &quota.cgroup))
        return false;
    /* Inside a container the path may not exist, and then the mount's root is the container's own cgroup. */
    const bool visible = host_has_directory(host, "%s", quota.cgroup.directory);
    do {
        uint64_t quota_us;
        uint64_t period_us;
        if (!read_limit(host, &quota.cgroup, &quota_us, &period_us) || !period_us)
            continue;
        char stat[2048];
        host_read_into(host, stat, sizeof stat, "%s/cpu.stat", quota.cgroup.directory);
        quota.cpus = (double)quota_us / (double)period_us;
        quota.throttled_ns = 0;
        if (field_number(stat, quota.cgroup.unified ? "throttled_usec" : "throttled_time", &quota.throttled_ns) &&
            quota.cgroup.unified)
            quota.throttled_ns *= 1000;
        if (!array_add(quotas, quota))
            return false;
    } while (cgroup_ascend(&quota.cgroup));
    return visible || quotas->count;
}

uint64_t cgroup_others_wait_ns(const struct host *host, int32_t pid)
{
    struct cgroup cgroup;
    scoped_array id_array own = { 0 };
    scoped_free char *list =
        cgroup_find(host, pid, "cpu", &cgroup)
            ? host_read(host, NULL, "%s/%s", cgroup.directory, cgroup.unified ? "cgroup.threads" : "tasks")
            : NULL;
    uint64_t sum = 0;
    host_list(host, &own, "proc/%d/task", pid);
    for (char *rest = list; rest;) {
        int32_t tid;
        struct task_schedstat schedstat;
        if (parse_id(strsep(&rest, "\n"), &tid) && !array_find_id(&own, tid) &&
            task_read_schedstat(host, tid, tid, &schedstat))
            sum += schedstat.wait_ns;
    }
    return sum;
}
