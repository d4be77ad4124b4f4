/* shardmap: which CPU each shard runs on. */
#include "common/command.h"
#include "common/table.h"
#include "session/report.h"
#include "shardmap/tree.h"

struct request {
    struct selection selection;
    const char *topology;
    bool all, long_form, cpus_only, tree;
};

/* Other tools parse these lines, which are seastar-cpu-map.sh's and so have taskset's lists. */
static void print_lines(const struct view *view)
{
    scoped_text struct text list = { 0 };
    view_each (thread, view)
        printf("shard: %d, cpu: %s\n", thread->shard, cpus_format(&list, thread->cpus, CPUS_TASKSET));
}

static int print_table(const struct view *view, const sk_profile_options *access)
{
    sk_error error;
    scoped(trace_free_scoped) struct trace *trace = read_gauges(view->target, access, &error);
    if (!trace)
        return trouble("%s", error.message);
    struct table table = { 0 };
    table_columns(&table, "SHARD TID <THREAD CPU CORE SIBLINGS PACKAGE NODE UTIL");
    scoped_text struct text list = { 0 };
    view_each (thread, view) {
        const struct place place = topology_place(view->topology, thread->cpus);
        table_id(&table, thread->shard);
        table_id(&table, thread->tid);
        table_cell(&table, "%s", thread->name);
        table_cell(&table, "%s", thread->cpu_list);
        table_id(&table, place.core);
        table_cell(&table, "%s", place.siblings ? cpus_format(&list, place.siblings, CPUS_KERNEL) : "n/a");
        table_id(&table, place.package);
        table_id(&table, place.node);
        table_figure(&table, trace_latest(trace, SHARD_UTILIZATION, thread->shard), 1);
    }
    table_print(&table);
    array_each (line, &trace->remarks)
        remark("%s", *line);
    return EXIT_DONE;
}

static json_t *view_json(const struct view *view)
{
    const sk_target *target = view->target;
    json_t *shards = json_array();
    view_each (thread, view) {
        const struct place place = topology_place(view->topology, thread->cpus);
        json_array_append_new(shards, json_pack("{si si si so so sb so so so so}", "shard", thread->shard, "pid",
                                                thread->pid, "tid", thread->tid, "name", json_text(thread->name),
                                                "cpus", json_cpus(thread->cpus), "pinned", cpus_only(thread->cpus) >= 0,
                                                "core", json_from(place.core, 0), "siblings",
                                                place.siblings ? json_cpus(place.siblings) : json_null(), "package",
                                                json_from(place.package, 0), "node", json_from(place.node, 0)));
    }
    return json_pack("{si si so so so}", "pid", target->pid, "ns_pid", target->ns_pid, "name", json_text(target->name),
                     "runtime", json_text(target->runtime->name), "shards", shards);
}

static int print_views(const struct request *request, const struct view *views, size_t count)
{
    if (request->selection.json) {
        json_t *processes = json_array();
        for (size_t i = 0; i < count; i++)
            json_array_append_new(processes, view_json(&views[i]));
        return print_json(json_pack("{si so}", "schema", JSON_SCHEMA, "processes", processes));
    }
    if (request->tree)
        return print_tree(views, count);
    if (request->cpus_only) {
        scoped_cpus hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
        scoped_text struct text list = { 0 };
        if (!cpus)
            return trouble("out of memory");
        for (size_t i = 0; i < count; i++)
            view_each (thread, &views[i])
                hwloc_bitmap_or(cpus, cpus, thread->cpus);
        puts(cpus_format(&list, cpus, CPUS_KERNEL));
        return EXIT_DONE;
    }
    for (size_t i = 0; i < count; i++) {
        if (request->all)
            print_line("process: %s, pid: %d", views[i].target->name, views[i].target->pid);
        if (!request->long_form)
            print_lines(&views[i]);
        else if (print_table(&views[i], &request->selection.profile) != EXIT_DONE)
            return EXIT_TROUBLE;
    }
    return EXIT_DONE;
}

static int map(const struct request *request, const sk_targets *targets)
{
    sk_error error;
    scoped_topology hwloc_topology_t topology = NULL;
    const bool places = request->long_form || request->tree || request->selection.json || request->topology;
    if (target_check_reactor(sk_targets_get(targets, 0), &error) < 0 ||
        (places && topology_load(targets->host, request->topology, &topology, &error) < 0))
        return trouble("%s", error.message);
    const size_t wanted = request->all ? sk_targets_count(targets) : 1;
    scoped_array ARRAY(struct view) views = { 0 };
    for (size_t i = 0; i < wanted; i++) {
        struct view view = { .target = sk_targets_get(targets, i), .topology = topology };
        const char *list = request->selection.profile.shards;
        if ((list && !(view.shards = target_parse_shards(view.target, list, &error))) || !array_add(&views, view))
            remark("%s", error.message);
    }
    const int status = views.count ? print_views(request, views.items, views.count) : EXIT_TROUBLE;
    array_each (view, &views)
        hwloc_bitmap_free(view->shards);
    scoped_text struct text others = { 0 };
    if (status == EXIT_DONE && wanted < sk_targets_count(targets))
        remark("this is the newest match, pid %d; there is also %s: use -p PID or --all",
               sk_target_pid(sk_targets_get(targets, 0)), targets_describe(targets, 1, &others));
    return status;
}

// clang-format off
static const struct command_option command_options[] = {
    HEADING("Target"), PROCESS_OPTIONS, SHARDS_OPTION,
    { 'a', "all", NULL, INTO(FLAG, all), "map every process that matches, not only the newest" },
    HEADING("Output"), JSON_OPTION,
    { 'l', "long", NULL, INTO(FLAG, long_form), "a table with core, siblings, NUMA node and utilization" },
    { 0, "cpus", NULL, INTO(FLAG, cpus_only), "only the list of CPUs, as for perf top -C" },
    { 0, "tree", NULL, INTO(FLAG, tree), "draw the cores with their shards and busy IRQs" },
    HEADING("Another host"), SAVED_HOST_OPTIONS(topology),
    TLS_TOPIC, HEADING("General"), RUNTIME_OPTION, METRICS_OPTION, LAST_OPTIONS,
};
// clang-format on

static const struct command command = {
    .name = "shardmap",
    .usage = "shardmap [-n NAME | -p PID] [-s LIST] [OPTION]...",
    .summary = "Show which CPU each shard of a thread-per-core program runs on.",
    .examples = "  shardmap -n scylla                   # a line for each shard\n"
                "  shardmap --tree                      # cores, shards and busy IRQs\n"
                "  perf top -C $(shardmap -s 3 --cpus)  # perf on the CPU of shard 3\n",
    .options = command_options,
    .operand_advice = NAME_THE_PROCESS,
};

int main(int argc, char **argv)
{
    struct request request = { 0 };
    command_parse((const struct command *[]){ &command, NULL }, &request, argc, argv);
    if (request.cpus_only + request.tree + (request.long_form || request.selection.json) > 1)
        return trouble("--cpus, --tree and --long or --json are different outputs; choose one");
    scoped(sk_targets_free_scoped) sk_targets *targets = find_targets(&request.selection);
    return targets ? command_finish(map(&request, targets)) : EXIT_TROUBLE;
}
