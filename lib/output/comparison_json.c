#include "output/comparison_json.h"

#define FUNCTIONS_IN_JSON 100

json_t *comparison_json(const struct comparison *comparison, const char *const labels[SIDES])
{
    json_t *sides[SIDES];
    for (size_t side = 0; side < SIDES; side++) {
        json_t *time = json_object();
        for (enum state state = 0; state < STATE_COUNT; state++)
            json_object_set_new(time, state_name(state), json_figure(comparison->time[side][state]));
        sides[side] =
            json_pack("{so si so so}", "label", json_text(labels[side]), "shards", (int)comparison->shard_count[side],
                      "load", json_figure(comparison->load[side]), "time", time);
        json_set(sides[side], "stalls", json_figure(comparison->stalls[side]));
        json_set(sides[side], "p99_ms", json_figure(comparison->p99_ms[side]));
    }
    json_t *functions = json_array();
    array_each (row, &comparison->functions)
        if (json_array_size(functions) < FUNCTIONS_IN_JSON)
            json_array_append_new(functions, json_pack("{so ss so so so so}", "function", json_text(row->function),
                                                       "class", state_name(row->state), "a",
                                                       json_figure(row->percent[0]), "b", json_figure(row->percent[1]),
                                                       "difference", json_figure(row->percent[0] - row->percent[1]),
                                                       "callers", json_text(row->callers)));
    return json_pack("{si so so so}", "schema", JSON_SCHEMA, "a", sides[0], "b", sides[1], "functions", functions);
}
