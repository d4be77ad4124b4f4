#include "shardstat/fleet.h"

#include "base/clock.h"
#include "common/table.h"
#include "output/json.h"
#include "rules/rules.h"
#include "source/metrics/fleet.h"

#define SILENT_SHOWN 5

static const char *const source_names[] = {
    [FLEET_COUNTER] = "counter", [FLEET_GAUGE] = "gauge", [FLEET_TEXTFILE] = "textfile"
};

/* Where several processes match, shardprof takes the one that serves those metrics. */
static const char *command_for(struct fleet *fleet, const struct fleet_shard *shard)
{
    if (shard->pid)
        return pool_format(&fleet->strings, "shardprof -p %d -s %d", shard->pid, shard->shard);
    if (shard->host == shard->instance)
        return pool_format(&fleet->strings, "shardprof -s %d", shard->shard);
    return pool_format(&fleet->strings, "shardprof --metrics %s -s %d", shell_word(&fleet->strings, shard->instance),
                       shard->shard);
}

static json_t *fleet_json(const struct fleet_request *request, const struct querier *querier, struct fleet *fleet)
{
    json_t *shards = json_array();
    array_each (shard, &fleet->shards)
        json_array_append_new(
            shards,
            json_pack("{so so so so so si so so so ss so}", "instance", json_text(shard->instance), "labels",
                      json_text(shard->labels), "host", json_text(shard->host), "job", json_text(shard->job),
                      "textfile", json_text(*shard->textfile ? shard->textfile : NULL), "shard", shard->shard, "pid",
                      json_from(shard->pid, 1), "load", json_figure(shard->load), "others", json_figure(shard->others),
                      "load_source", source_names[shard->source], "command", json_text(command_for(fleet, shard))));
    return json_pack("{si so so so so so}", "schema", JSON_SCHEMA, "prometheus", json_text(querier->name), "warning",
                     json_text(*querier->warning ? querier->warning : NULL), "seconds",
                     json_figure(request->window_seconds), "shards", shards, "silent", json_strings(&fleet->silent));
}

static const char *name_of(struct fleet *fleet, const struct fleet_shard *shard)
{
    return shard->ambiguous ? pool_format(&fleet->strings, "%s {%s}", shard->instance, shard->labels) : shard->instance;
}

static void print_ranking(const struct fleet_request *request, struct fleet *fleet)
{
    struct table table = { 0 };
    table_columns(&table, "<INSTANCE SHARD LOAD OTHERS <SOURCE");
    for (size_t i = 0; i < fleet->shards.count && i < request->top; i++) {
        const struct fleet_shard *shard = &fleet->shards.items[i];
        table_cell(&table, "%s", name_of(fleet, shard));
        table_id(&table, shard->shard);
        table_figure(&table, shard->load, 1);
        table_figure(&table, shard->others, 1);
        table_cell(&table, "%s", *shard->textfile ? shard->textfile : source_names[shard->source]);
    }
    table_print(&table);
    if (fleet->shards.count > request->top)
        printf("and %zu with less load; --top shows more\n", fleet->shards.count - request->top);
}

static void print_fleet(const struct fleet_request *request, const struct querier *querier, struct fleet *fleet)
{
    print_line("%zu shard%s of %zu process%s, over the last %g s; from %s", fleet->shards.count,
               plural(fleet->shards.count), fleet->processes, fleet->processes == 1 ? "" : "es",
               request->window_seconds, querier->name);
    if (fleet->shards.count) {
        const struct fleet_shard *worst = fleet->shards.items;
        putchar('\n');
        print_ranking(request, fleet);
        putchar('\n');
        print_line("Shard %d of %s is the hottest%s, at %.0f%%%s.", worst->shard, name_of(fleet, worst),
                   *querier->warning ? " in this incomplete reply" : "", worst->load,
                   worst->load >= DEFAULT_PEGGED_PERCENT ? "" : ", and is not pegged");
        print_line("next, on %s: %s", worst->host, command_for(fleet, worst));
    }
    for (size_t i = 0; i < fleet->silent.count && i < SILENT_SHOWN; i++)
        print_line("%s cannot be scraped: it is down, or one of its shards is stuck. Run shardprof there.",
                   fleet->silent.items[i]);
    if (fleet->silent.count > SILENT_SHOWN)
        printf("Nor can %zu more; --json lists them.\n", fleet->silent.count - SILENT_SHOWN);
}

static int keep_shards(struct fleet *fleet, const char *list, sk_error *error)
{
    scoped_cpus hwloc_bitmap_t wanted = cpus_parse_list(list, error);
    size_t kept = 0;
    if (!wanted)
        return -1;
    array_each (shard, &fleet->shards)
        if (cpus_has(wanted, shard->shard))
            fleet->shards.items[kept++] = *shard;
    fleet->shards.count = kept;
    return kept ? 0 : fail(error, SK_NOT_FOUND, "no node has shards '%s'; drop -s", list);
}

int show_fleet(const struct fleet_request *request, const struct selection *selection, double interval_seconds,
               int32_t count)
{
    sk_error error;
    sk_profile_options access = selection->profile;
    access.metrics = request->url;
    scoped(querier_free) struct querier querier = { .should_stop = interrupted };
    scoped(catalog_free_scoped) struct catalog *catalog = catalog_load(selection->runtime, &error);
    if (!catalog || querier_open(&querier, &access, &error) < 0)
        return trouble("%s", error.message);
    catch_interrupts();
    for (int32_t done = 0; !interrupted();) {
        scoped(fleet_free) struct fleet fleet = { 0 };
        querier.warning[0] = '\0';
        if (fleet_read(&querier, catalog, request->window_seconds, &fleet, &error) < 0 ||
            (selection->profile.shards && keep_shards(&fleet, selection->profile.shards, &error) < 0))
            return done && interrupted() ? EXIT_DONE : trouble("%s", error.message);
        if (*querier.warning)
            remark("nodes may be missing, since the server warns: %s", querier.warning);
        if (!selection->json && (!done || putchar('\n') != EOF))
            print_fleet(request, &querier, &fleet);
        const int status =
            command_finish(selection->json ? print_json(fleet_json(request, &querier, &fleet)) : EXIT_DONE);
        if (status != EXIT_DONE || ++done == count)
            return status;
        sleep_until(now_ns() + ns_of(interval_seconds));
    }
    return EXIT_DONE;
}
