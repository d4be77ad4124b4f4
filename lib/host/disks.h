/* Block devices: their counters, where a process has them mounted, and its cgroups' limits on them. */
#pragma once

#include "base/intern.h"
#include "host/host.h"

enum disk_direction {
    DISK_READ,
    DISK_WRITE,
    DISK_DIRECTIONS,
};

/* Running totals. */
struct disk {
    const char *name, *number; /* such as "sda" and "8:0" */
    uint64_t operations[DISK_DIRECTIONS], bytes[DISK_DIRECTIONS], time_ms[DISK_DIRECTIONS];
};

struct disk_mount {
    const char *device, *path;
};

/* For each second. */
struct disk_limit {
    const char *device, *cgroup;
    enum disk_direction direction;
    bool of_bytes; /* or else of operations */
    uint64_t value;
};

/* A zeroed one is empty. */
struct disks {
    ARRAY(struct disk) devices; /* those that were ever used */
    ARRAY(struct disk_mount) mounts;
    ARRAY(struct disk_limit) limits;
    struct pool strings;
};

/* What cannot be read is left out. The second needs the first. */
void disks_read_counters(const struct host *host, struct disks *disks);
void disks_read_settings(const struct host *host, int32_t pid, struct disks *disks);
void disks_free(struct disks *disks);
