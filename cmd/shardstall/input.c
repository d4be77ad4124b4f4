#include "shardstall/input.h"

#include "base/clock.h"
#include "common/command.h"
#include "log/log_file.h"

#include <poll.h>

#define SETTLE_INTERVAL_MS 250

struct feeder {
    struct stall_log *log;
    int fd;
    uint64_t settled_ns;
};

static ssize_t read_when_ready(void *context, void *block, size_t bytes)
{
    struct feeder *feeder = context;
    struct stall_log *log = feeder->log;
    while (!interrupted() && !log->abandoned) {
        const bool is_ready = poll(&(struct pollfd){ .fd = feeder->fd, .events = POLLIN }, 1, SETTLE_INTERVAL_MS) > 0;
        if (log->options.on_stall && (!is_ready || now_ns() - feeder->settled_ns > SETTLE_INTERVAL_MS * NS_PER_MS)) {
            stall_log_settle(log, !is_ready);
            feeder->settled_ns = now_ns();
        }
        if (is_ready)
            return read(feeder->fd, block, bytes);
    }
    return 0;
}

int read_log(struct stall_log *log, int fd, const char *name, sk_error *error)
{
    struct feeder feeder = { .log = log, .fd = fd, .settled_ns = now_ns() };
    const struct input_source source = {
        .name = name,
        .read = read_when_ready,
        .context = &feeder,
        .shortage = budget_shortage,
        .budget = command_budget(),
    };
    return log_file_read(log, &source, interrupted, error);
}
