#include "host/cgroup.h"

#include "base/number.h"
#include "host/task.h"

#include <glob.h>

#define MEMBERS_FILE "/cgroup.procs"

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

/* The cgroup that a process has mounted there, as we would name it. False when it has none. */
static bool read_mounted(const char *table, const char *mount_point, char mounted[CGROUP_PATH_BYTES])
{
    scoped_free char *copy = table ? strdup(table) : NULL;
    bool is_found = false;
    for (char *lines = copy; lines;) {
        char *line = strsep(&lines, "\n");
        const char *fields[5];
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!fields[4] || !*fields[4] || !equal(fields[4] + 1, mount_point))
            continue;
        snprintf(mounted, CGROUP_PATH_BYTES, "%s", equal(fields[3], "/") ? "" : fields[3]);
        is_found = true;
    }
    return is_found;
}

/* A path from outside our cgroup namespace starts with "/.." for each level that it climbs. */
static size_t skip_climbs(const char **path)
{
    size_t count = 0;
    for (const char *rest; (rest = after_prefix(*path, "/..")) && (!*rest || *rest == '/'); count++)
        *path = rest;
    return count;
}

/* The part of `path` below the mounted cgroup, or NULL when it is outside. */
static const char *below(const char *mounted, const char *path)
{
    const char *rest = after_prefix(path, mounted);
    return rest && (!*rest || *rest == '/') && !strstr(rest, "/..") ? rest : NULL;
}

static bool has_member(const struct host *host, const char *list_path, int32_t pid)
{
    scoped_free char *list = host_read(host, NULL, "%s", list_path);
    int32_t member;
    for (char *rest = list; rest;)
        if (parse_id(strsep(&rest, "\n"), &member) && member == (pid == OWN_PROCESS ? getpid() : pid))
            return true;
    return false;
}

/* Under a mount from outside our namespace, the names of the levels down to ours are hidden. The members tell. */
static bool search_below(const struct host *host, int32_t pid, const char *mounted, const char *path,
                         struct cgroup *cgroup)
{
    const size_t depth = skip_climbs(&mounted);
    const size_t climbs = skip_climbs(&path);
    scoped_text struct text pattern = { 0 };
    glob_t found;
    bool is_found = false;
    if (*mounted || climbs >= depth)
        return false;
    text_add(&pattern, "%s/%s", host->root, cgroup->directory);
    for (size_t level = climbs; level < depth; level++)
        text_add(&pattern, "/*");
    text_add(&pattern, "%s" MEMBERS_FILE, equal(path, "/") ? "" : path);
    if (glob(text_string(&pattern), GLOB_NOESCAPE, NULL, &found) != 0)
        return false;
    for (size_t i = 0; i < found.gl_pathc && !is_found; i++) {
        const char *list_path = found.gl_pathv[i] + strlen(host->root) + 1;
        if ((is_found = has_member(host, list_path, pid)))
            snprintf(cgroup->directory, CGROUP_PATH_BYTES, "%.*s", (int)(strlen(list_path) - strlen(MEMBERS_FILE)),
                     list_path);
    }
    globfree(&found);
    return is_found;
}

static bool place_at(struct cgroup *cgroup, const char *rest)
{
    if (rest)
        snprintf(cgroup->directory + cgroup->mount_length, CGROUP_PATH_BYTES - cgroup->mount_length, "%s",
                 equal(rest, "/") ? "" : rest);
    return rest;
}

/* As from one container of a pod to another: only the target's own mount has its cgroup. */
static bool place_in_target(const struct host *host, int32_t pid, const char *mount_point, const char *path,
                            struct cgroup *cgroup)
{
    char mounted[CGROUP_PATH_BYTES];
    scoped_free char *table = pid == OWN_PROCESS ? NULL : host_read(host, NULL, "proc/%d/mountinfo", pid);
    cgroup->mount_length = (size_t)snprintf(cgroup->directory, CGROUP_PATH_BYTES, "proc/%d/root/%s", pid, mount_point);
    return read_mounted(table, mount_point, mounted) && host_has_directory(host, "%s", cgroup->directory) &&
           place_at(cgroup, below(mounted, path));
}

static bool place(const struct host *host, int32_t pid, const char *mount, const char *path, struct cgroup *cgroup)
{
    char mount_point[256];
    char mounted[CGROUP_PATH_BYTES] = "";
    snprintf(mount_point, sizeof mount_point, "sys/fs/cgroup%s%.200s", *mount ? "/" : "", mount);
    cgroup->mount_length = (size_t)snprintf(cgroup->directory, CGROUP_PATH_BYTES, "%s", mount_point);
    if (!host_has_directory(host, "%s", mount_point))
        return place_in_target(host, pid, mount_point, path, cgroup);
    if (!equal(path, "/") && !strstr(path, "/..") && host_has_directory(host, "%s%s", mount_point, path))
        return place_at(cgroup, path);
    /* In a container, only its own cgroup may be mounted, and the target's may be another. */
    scoped_free char *table = host_read(host, NULL, "proc/self/mountinfo");
    const bool is_mounted = read_mounted(table, mount_point, mounted) || !table || equal(path, "/");
    return (is_mounted && (place_at(cgroup, below(mounted, path)) || search_below(host, pid, mounted, path, cgroup))) ||
           place_in_target(host, pid, mount_point, path, cgroup);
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
            return place(host, pid, controllers, path, cgroup) || place(host, pid, controller, path, cgroup);
        if (path && !*controllers)
            unified_path = path;
    }
    cgroup->unified = true;
    return unified_path &&
           place(host, pid, host_has_directory(host, "sys/fs/cgroup/unified") ? "unified" : "", unified_path, cgroup);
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
