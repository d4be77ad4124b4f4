#include "analysis/ranking.h"

#include <string.h>

void ranking_add(struct ranking *ranking, const char *name, uint64_t kind, const void *detail, double weight)
{
    const uint64_t key[] = { (uintptr_t)name, kind, (uintptr_t)detail };
    const uint32_t index = pool_add(&ranking->keys, key, 2 * sizeof *key);
    const uint32_t detail_index = pool_add(&ranking->detail_keys, key, sizeof key);
    const bool new_detail = detail_index == ranking->detail_weights.count;
    if (index == ranking->entries.count)
        (void)array_add(&ranking->entries, (struct ranked){ .name = name, .kind = kind });
    if (new_detail)
        (void)array_add(&ranking->detail_weights, 0);
    if (index >= ranking->entries.count || detail_index >= ranking->detail_weights.count) {
        ranking->exhausted = true;
        return;
    }
    struct ranked *entry = &ranking->entries.items[index];
    const double detail_weight = ranking->detail_weights.items[detail_index] += weight;
    entry->weight += weight;
    entry->detail_count += new_detail;
    if (detail_weight >= entry->detail_weight) {
        entry->detail = detail;
        entry->detail_weight = detail_weight;
    }
}

static int heaviest_first(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    const int names = strcmp(a->name ? a->name : "", b->name ? b->name : "");
    return names ? names : COMPARE(a->kind, b->kind);
}

bool ranking_finish(struct ranking *ranking)
{
    ranking->entries.count = ranking->exhausted ? 0 : ranking->entries.count;
    array_sort(&ranking->entries, heaviest_first);
    return !ranking->exhausted;
}

void ranking_free(struct ranking *ranking)
{
    array_free(&ranking->entries);
    pool_free(&ranking->keys);
    pool_free(&ranking->detail_keys);
    array_free(&ranking->detail_weights);
}
