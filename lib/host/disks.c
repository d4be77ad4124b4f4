#include "host/disks.h"

#include "base/number.h"
#include "base/text.h"
#include "host/cgroup.h"

#include <inttypes.h>

#define SECTOR_BYTES 512
#define DEVICE_LIMIT 256
#define MOUNT_LIMIT 256

void disks_read_counters(const struct host *host, struct disks *disks)
{
    scoped_free char *text = host_read(host, NULL, "proc/diskstats");
    for (char *rest = text; rest && disks->devices.count < DEVICE_LIMIT;) {
        const char *cursor = strsep(&rest, "\n");
        uint64_t major;
        uint64_t minor;
        struct disk disk = { 0 };
        if (!scan_decimal(&cursor, &major) || !scan_decimal(&cursor, &minor))
            continue;
        const char *name = cursor + strspn(cursor, " ");
        skip_words(&cursor, 1);
        bool whole = true;
        for (size_t i = 0; i < DISK_DIRECTIONS; i++) {
            whole = whole && scan_decimal(&cursor, &disk.operations[i]) && scan_decimal(&cursor, &(uint64_t){ 0 }) &&
                    scan_decimal(&cursor, &disk.bytes[i]) && scan_decimal(&cursor, &disk.time_ms[i]);
            disk.bytes[i] *= SECTOR_BYTES;
        }
        if (!whole || !(disk.operations[DISK_READ] | disk.operations[DISK_WRITE]))
            continue;
        disk.name = pool_substring(&disks->strings, name, strcspn(name, " "));
        disk.number = pool_format(&disks->strings, "%" PRIu64 ":%" PRIu64, major, minor);
        (void)array_add(&disks->devices, disk);
    }
}

/* Its name, or NULL. */
static const char *device_numbered(const struct disks *disks, const char *number)
{
    array_each (disk, &disks->devices)
        if (equal(disk->number, number))
            return disk->name;
    return NULL;
}

static void read_mounts(const struct host *host, int32_t pid, struct disks *disks)
{
    scoped_free char *text = host_read(host, NULL, "proc/%d/mountinfo", pid);
    for (char *rest = text; rest && disks->mounts.count < MOUNT_LIMIT;) {
        char *line = strsep(&rest, "\n");
        const char *fields[5];
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = strsep(&line, " ");
        const char *device = fields[4] ? device_numbered(disks, fields[2]) : NULL;
        if (device)
            (void)array_add(&disks->mounts, (struct disk_mount){ device, pool_string(&disks->strings, fields[4]) });
    }
}

/* Version 1 has a file of "DEVICE VALUE" for each limit. Version 2 has one of "DEVICE KEY=VALUE ...". */
static const struct limit_kind {
    const char *file, *key;
    enum disk_direction direction;
    bool of_bytes;
} limit_kinds[] = {
    { "blkio.throttle.read_iops_device", "riops=", DISK_READ, false },
    { "blkio.throttle.write_iops_device", "wiops=", DISK_WRITE, false },
    { "blkio.throttle.read_bps_device", "rbps=", DISK_READ, true },
    { "blkio.throttle.write_bps_device", "wbps=", DISK_WRITE, true },
};

static void read_limits(const struct host *host, const struct cgroup *cgroup, const struct limit_kind *kind,
                        struct disks *disks)
{
    scoped_free char *text = host_read(host, NULL, "%s/%s", cgroup->directory, cgroup->unified ? "io.max" : kind->file);
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        struct disk_limit limit = { .device = device_numbered(disks, strsep(&line, " ")),
                                    .direction = kind->direction,
                                    .of_bytes = kind->of_bytes };
        const char *value = line && cgroup->unified ? strstr(line, kind->key) : line;
        if (!limit.device || !value)
            continue;
        value += cgroup->unified ? strlen(kind->key) : 0;
        limit.cgroup = pool_string(&disks->strings, cgroup_name(cgroup));
        if (scan_decimal(&value, &limit.value) && limit.value)
            (void)array_add(&disks->limits, limit);
    }
}

void disks_read_settings(const struct host *host, int32_t pid, struct disks *disks)
{
    struct cgroup cgroup;
    read_mounts(host, pid, disks);
    for (bool more = cgroup_find(host, pid, "blkio", &cgroup); more; more = cgroup_ascend(&cgroup))
        for (size_t i = 0; i < COUNT_OF(limit_kinds); i++)
            read_limits(host, &cgroup, &limit_kinds[i], disks);
}

void disks_free(struct disks *disks)
{
    array_free(&disks->devices);
    array_free(&disks->mounts);
    array_free(&disks->limits);
    pool_free(&disks->strings);
}
