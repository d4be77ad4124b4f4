#include "sample/intake.h"

#include "base/clock.h"
#include "base/number.h"

#include <limits.h>

/* Past this many, as on a host that starts processes all the time, the others on each CPU are one. */
#define OCCUPANT_LIMIT 20000

void intake_begin(struct intake *intake, const struct host *host, const struct symbolizer_options *naming,
                  struct observation *observation)
{
    *intake = (struct intake){ .host = host, .observation = observation };
    symbolizer_init(&intake->symbolizer, &observation->stacks, naming);
    intake->symbolizer.options.search.target_root_fd =
        host ? host_open_file(host, "proc/%d/root", observation->pid) : -1;
}

void intake_free(struct intake *intake)
{
    symbolizer_free(&intake->symbolizer);
    release_fd(&intake->symbolizer.options.search.target_root_fd);
    stack_limit_free(&intake->stack_limit);
    map_free(&intake->followed);
    map_free(&intake->name_by_tid);
    map_free(&intake->file_by_fd);
    array_free(&intake->episodes);
    map_free(&intake->child_by_tid);
    array_free(&intake->children);
}

static const char *recall(const struct intake *intake, const struct map *map, uint64_t key)
{
    const uint32_t index = map_get(map, key);
    return index == NO_INDEX ? NULL : intake->observation->strings.entries.items[index].bytes;
}

static const char *remember(struct intake *intake, struct map *map, uint64_t key, const char *string)
{
    map_put(map, key, pool_add(&intake->observation->strings, string, strlen(string)));
    return pool_string(&intake->observation->strings, string);
}

/* NULL when it is not open. All sockets are one, or a server's stacks would be split by connection. */
static const char *file_of(struct intake *intake, int32_t pid, uint64_t fd)
{
    if (fd > INT32_MAX || !intake->host || intake->stack_limit.joined)
        return NULL;
    const uint64_t key = key_of_pair((uint32_t)pid, (uint32_t)fd);
    const char *file = recall(intake, &intake->file_by_fd, key);
    char path[PATH_MAX];
    if (!file) {
        host_read_link(intake->host, path, sizeof path, "proc/%d/fd/%d", pid, (int32_t)fd);
        file = remember(intake, &intake->file_by_fd, key,
                        after_prefix(path, "socket:") ? "a socket"
                        : after_prefix(path, "pipe:") ? "a pipe"
                                                      : path);
    }
    return *file ? file : NULL;
}

static const char *name_of_task(struct intake *intake, const struct taken_sample *sample)
{
    struct pool *strings = &intake->observation->strings;
    const char *renamed = recall(intake, &intake->name_by_tid, (uint64_t)sample->tid);
    char name[TASK_NAME_BYTES];
    if (sample->pid <= 0)
        return pool_string(strings, "[outside this PID namespace]");
    return renamed ? renamed
                   : pool_string(strings, intake->host && task_read_name(intake->host, sample->pid, sample->tid, name)
                                              ? name
                                              : "[exited]");
}

static bool count_occupant(struct intake *intake, const struct taken_sample *sample)
{
    struct observation *observation = intake->observation;
    const int32_t tid = sample->tid > 0 ? sample->tid : 0;
    const bool has_room =
        observation->occupants.count < OCCUPANT_LIMIT ||
        map_get(&observation->occupant_by_task, key_of_pair((uint32_t)tid, (uint32_t)sample->cpu)) != NO_INDEX;
    struct occupant *occupant =
        observation_occupant(observation, sample->pid > 0 ? sample->pid : 0, has_room ? tid : -1, sample->cpu);
    if (!occupant)
        return false;
    if (!occupant->name) {
        occupant->name = has_room ? name_of_task(intake, sample) : pool_string(&observation->strings, "[other tasks]");
        occupant->ours = sample->pid == getpid();
    }
    occupant->time_ns += sample->period_ns;
    return true;
}

static struct observed_thread *adopt(struct intake *intake, const struct taken_sample *sample)
{
    const struct observed_thread thread = { .pid = sample->pid,
                                            .tid = sample->tid,
                                            .shard = -1,
                                            .role = ROLE_PLAIN,
                                            .name = sample->pid ? name_of_task(intake, sample) : "[idle]",
                                            .sampled = true,
                                            .profiled = true,
                                            .before.valid = intake->host,
                                            .after.valid = intake->host };
    return observation_add_thread(intake->observation, &thread);
}

bool intake_add_main_threads(struct intake *intake)
{
    struct observation *observation = intake->observation;
    for (size_t i = 0, count = observation->threads.count; i < count; i++) {
        const int32_t pid = observation->threads.items[i].pid;
        if (!observation_thread(observation, pid) && !adopt(intake, &(struct taken_sample){ .pid = pid, .tid = pid }))
            return false;
    }
    return true;
}

static void rename_task(struct intake *intake, const struct renaming *renaming)
{
    const char *name =
        renaming->creator_tid ? recall(intake, &intake->name_by_tid, (uint64_t)renaming->creator_tid) : renaming->name;
    struct observed_thread *thread =
        intake->adopts_threads ? observation_thread(intake->observation, renaming->tid) : NULL;
    if (name)
        name = remember(intake, &intake->name_by_tid, (uint64_t)renaming->tid, name);
    if (name && thread && !renaming->creator_tid)
        thread->name = name;
}

static struct observed_thread *lender_of(const struct intake *intake, const struct taken_sample *sample)
{
    if (intake->lends_to_children && sample->per_cpu && sample->has_stack && sample->pid != intake->observation->pid)
        array_each (thread, &intake->observation->threads)
            if (thread->role == ROLE_SHARD && thread->sampled && cpus_only(thread->cpus) == sample->cpu)
                return thread;
    return NULL;
}

/* How much longer the sample's thread has waited since we last looked. */
static uint64_t child_waited_ns(struct intake *intake, const struct taken_sample *sample)
{
    struct task_schedstat schedstat;
    const uint32_t index = map_get(&intake->child_by_tid, (uint64_t)sample->tid);
    if ((index != NO_INDEX && intake->children.items[index].time_ns > sample->time_ns) ||
        !task_read_schedstat(intake->host, sample->pid, sample->tid, &schedstat))
        return 0;
    const struct child_wait now = { .time_ns = now_ns(), .wait_ns = schedstat.wait_ns };
    if (index == NO_INDEX) {
        if (array_add(&intake->children, now))
            map_put(&intake->child_by_tid, (uint64_t)sample->tid, intake->children.count - 1);
        return 0;
    }
    const double waited_ns = rise(intake->children.items[index].wait_ns, now.wait_ns);
    intake->children.items[index] = now;
    return (uint64_t)or_zero(waited_ns);
}

static uint32_t add_stack(struct intake *intake, const struct code_address *frames, size_t count, bool truncated)
{
    return stack_limit_add(&intake->stack_limit, &intake->symbolizer, observation_bytes(intake->observation), frames,
                           count, truncated);
}

static bool add_sample(struct intake *intake, const struct batch *batch, const struct taken_sample *sample)
{
    struct observation *observation = intake->observation;
    struct observed_thread *lender = lender_of(intake, sample);
    if (!lender && sample->per_cpu && !count_occupant(intake, sample))
        return false;
    struct observed_thread *thread = lender              ? lender
                                     : sample->has_stack ? observation_thread(observation, sample->tid)
                                                         : NULL;
    if (!thread && sample->has_stack && intake->adopts_threads && !(thread = adopt(intake, sample)))
        return false;
    /* A thread that is followed would count twice on a watched CPU. */
    if (!thread || !thread->sampled ||
        (sample->per_cpu && map_get(&intake->followed, (uint64_t)sample->tid) != NO_INDEX))
        return true;
    struct tally tally = { .thread = (uint32_t)(thread - observation->threads.items),
                           .stack = add_stack(intake, batch->frames.items + sample->first_frame, sample->depth,
                                              sample->truncated),
                           .cpu = sample->cpu,
                           .file = file_of(intake, sample->pid, (uint64_t)sample->fd),
                           .count = 1 };
    if (lender) {
        tally.stack = stacks_add_root(&observation->stacks, tally.stack, CHILD_FRAME);
        lender->after.children_ns += sample->period_ns;
        lender->after.children_wait_ns += child_waited_ns(intake, sample);
    }
    thread->sampled_ns += sample->period_ns;
    return observation_add_sample(observation, tally, sample->time_ns - observation->start_ns);
}

static bool add_probe(struct intake *intake, const struct batch *batch, const struct probe_result *probe,
                      bool in_window)
{
    struct observation *observation = intake->observation;
    struct observed_thread *thread = observation_thread(observation, probe->tid);
    if (!thread || probe->wait.state == WAIT_HIDDEN)
        return true;
    const uint32_t index = (uint32_t)(thread - observation->threads.items);
    while (intake->episodes.count <= index)
        if (!array_add(&intake->episodes, (struct episode){ 0 }))
            return false;
    struct episode *episode = &intake->episodes.items[index];
    thread->probes += in_window ? probe->weight : 0;
    if (probe->wait.state == WAIT_RUNNABLE) {
        episode->first_seen_ns = 0;
        return true;
    }
    if (!probe->same_sleep || !episode->first_seen_ns) {
        const bool on_file = probe->wait.number >= 0 && syscall_takes_fd(probe->wait.call);
        episode->first_seen_ns = probe->time_ns - (probe->weight - 1) * intake->probe_period_ns / 2;
        episode->place =
            (struct sleep){ .thread = index,
                            .stack = add_stack(intake, batch->frames.items + probe->first_frame, probe->depth,
                                               probe->truncated),
                            .call = pool_string(&observation->strings, probe->wait.call),
                            .file = on_file ? file_of(intake, thread->pid, probe->wait.arguments[0]) : NULL,
                            .probes = 1 };
    } else {
        /* On average it began half a period before the first look, and ends as long after the last. */
        episode->place.longest_ns = probe->time_ns - episode->first_seen_ns + intake->probe_period_ns;
    }
    episode->place.probes = probe->weight;
    return !in_window || observation_count_sleep(observation, episode->place);
}

bool intake_add(struct intake *intake, const struct batch *batch, uint64_t end_ns)
{
    struct observation *observation = intake->observation;
    observation->lost_samples += batch->lost;
    if (batch->throttled)
        observation_remark(
            observation, "the kernel skipped samples to keep within perf_event_max_sample_rate; lower -F, or raise -c");
    if (batch->lacks_descriptors)
        observation_remark(observation, "some libraries could not be opened, so stacks end in them; raise 'ulimit -n'");
    map_free(&intake->file_by_fd);
    array_each (renaming, &batch->renamings)
        rename_task(intake, renaming);
    const uint64_t from_ns = intake->from_ns > observation->start_ns ? intake->from_ns : observation->start_ns;
    array_each (sample, &batch->samples)
        if (sample->time_ns >= from_ns && sample->time_ns <= end_ns && !add_sample(intake, batch, sample))
            return false;
    if (intake->stack_limit.joined)
        observation_remark(observation,
                           "there are more different stacks than fit our memory, so the rarest are joined: "
                           "they keep their function and class, and show " JOINED_FRAME
                           " for their callers; take a shorter -d, or give a larger --memory");
    /* One from before the window may hold the stack of a sleep that goes on into it. */
    array_each (probe, &batch->probes)
        if (!add_probe(intake, batch, probe, probe->time_ns >= from_ns && probe->time_ns <= end_ns))
            return false;
    return true;
}
