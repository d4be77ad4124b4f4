#include "source/metrics/partitions.h"

#include "trace/metrics.h"

#define LABEL_LIMIT_BYTES 255

uint64_t hash_series(const struct exposed_series *series)
{
    uint64_t hash = hash_bytes(series->name, strlen(series->name));
    for (size_t i = 0; i < series->label_count; i++) {
        const uint64_t parts[] = { hash, hash_bytes(series->labels[i].value, strlen(series->labels[i].value)) };
        hash = hash_bytes(parts, sizeof parts);
    }
    return hash;
}

/* The value of the label that an entry of `partition_labels` names, or NULL. */
static const char *value_for(const struct exposed_series *series, const char *entry)
{
    const size_t length = strcspn(entry, " \t");
    for (size_t i = 0; i < series->label_count; i++)
        if (strncmp(series->labels[i].name, entry, length) == 0 && !series->labels[i].name[length])
            return series->labels[i].value;
    return NULL;
}

static void name_leader(struct leader *leader, const struct runtime *runtime, const struct exposed_series *series,
                        const char *operations)
{
    text_cut(&leader->labels, 0);
    if (operations) {
        text_add_bytes(&leader->labels, OPERATIONS_LABEL, sizeof OPERATIONS_LABEL);
        text_add_bytes(&leader->labels, operations, strlen(operations) + 1);
    }
    array_each (entry, &runtime->partition_labels) {
        const char *value = value_for(series, *entry);
        const char *name = *entry + strcspn(*entry, " \t");
        name = *name ? name + strspn(name, " \t") : *entry;
        if (!value || strlen(value) > LABEL_LIMIT_BYTES)
            continue;
        text_add_bytes(&leader->labels, name, strlen(name) + 1);
        text_add_bytes(&leader->labels, value, strlen(value) + 1);
    }
}

/* The shard's leader that rose least, or NULL when memory is exhausted. */
static struct leader *last_leader(struct partition_race *race, int32_t shard)
{
    size_t first = map_get(&race->leaders_by_shard, (uint64_t)shard);
    if (first == NO_INDEX) {
        first = race->leaders.count;
        if (!array_reserve(&race->leaders, LEADERS_PER_SHARD) ||
            !map_put(&race->leaders_by_shard, (uint64_t)shard, first))
            return NULL;
        while (race->leaders.count < first + LEADERS_PER_SHARD)
            race->leaders.items[race->leaders.count++] = (struct leader){ .shard = shard };
    }
    struct leader *last = &race->leaders.items[first];
    for (size_t i = first + 1; i < first + LEADERS_PER_SHARD; i++)
        last = race->leaders.items[i].rise < last->rise ? &race->leaders.items[i] : last;
    return last;
}

bool partitions_add(struct partition_race *race, const struct runtime *runtime, const struct exposed_series *series,
                    int32_t shard, const char *operations)
{
    if (!runtime->partition_labels.count || !value_for(series, runtime->partition_labels.items[0]) ||
        race->counts.count >= race->most_counts)
        return true;
    const struct partition_count count = { hash_series(series), series->value };
    const struct partition_count *before = race->before ? array_floor(race->before, count.hash) : NULL;
    if (!array_add(&race->counts, count))
        return false;
    if (!before || before->hash != count.hash || count.value <= before->value)
        return true;
    struct leader *leader = last_leader(race, shard);
    if (leader && count.value - before->value > leader->rise) {
        leader->rise = count.value - before->value;
        name_leader(leader, runtime, series, operations);
    }
    return leader && !leader->labels.exhausted;
}

struct labels leader_labels(const struct leader *leader)
{
    struct labels labels = { 0 };
    for (size_t i = 0, offset = 0; i < SERIES_LABEL_LIMIT && offset < leader->labels.length; i++) {
        labels.items[i].name = leader->labels.data + offset;
        offset += strlen(labels.items[i].name) + 1;
        labels.items[i].value = leader->labels.data + offset;
        offset += strlen(labels.items[i].value) + 1;
    }
    return labels;
}

void partitions_free(struct partition_race *race)
{
    array_each (leader, &race->leaders)
        text_free(&leader->labels);
    array_free(&race->leaders);
    array_free(&race->counts);
    map_free(&race->leaders_by_shard);
}
