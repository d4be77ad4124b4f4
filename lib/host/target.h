/* Reading a process, its threads, and which of them are shards. */
#pragma once

#include "host/task.h"
#include "runtime/catalog.h"

/* Fails with SK_NOT_FOUND when the process is gone. `id` may be that of a thread, a worker or a supervisor of it.
 * `asked_for` says that the user named this very process: a chosen runtime then applies even if nothing shows it. */
sk_target *target_read(const struct host *host, const struct catalog *catalog, int32_t id, bool asked_for,
                       sk_error *error);
void target_free(sk_target *target);
DEFINE_SCOPED(sk_target, target_free)

/* Adds the names that a process goes by: its own, its executable's and argv[0]'s, the last two without folders. */
bool process_read_names(const struct host *host, int32_t pid, struct pool *strings, string_array *names);

/* Reads a list of shards. Fails, naming those that there are, unless the target has every one. */
hwloc_bitmap_t target_parse_shards(const sk_target *target, const char *list, sk_error *error);

/* Whether two readings of one process have the same shards, or without any the same threads. */
bool target_has_same_rows(const sk_target *a, const sk_target *b);

/* False once it has exited, even if its PID has a new owner, and once a reactor has become another program. */
bool target_is_running(const sk_target *target);
/* With so much code, most samples have a new stack. Naming one costs several times as much as taking it. */
bool target_is_large(const sk_target *target);

/* Fails for a process that is no reactor. */
int target_check_reactor(const sk_target *target, sk_error *error);
