/* The time stamps that loggers put before a line. */
#pragma once

#include "base/time_scan.h"

enum stamp_kind {
    STAMP_NONE,
    STAMP_RELATIVE, /* from the boot or from midnight: it orders lines, and dates none */
    STAMP_UNIX,
};

struct stamp {
    int64_t us;
    int32_t precision_us;
    enum stamp_kind kind;
};

/* Reads one at the start of the text, and returns its length, or 0. Without a zone it is local. Without a year it is
 * the last such date up to `latest_ms`. */
uint32_t stamp_read(const char *text, int64_t latest_ms, struct stamp *stamp);

/* "1234.567890", as journalctl and dmesg give the time since the boot. */
uint32_t stamp_read_uptime(const char *text, struct stamp *stamp);
