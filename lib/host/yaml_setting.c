#include "host/yaml_setting.h"

#include "host/regular_file.h"

#include <sys/stat.h>
#include <yaml.h>

#define FILE_LIMIT_BYTES (1 << 20)
/* Aliases can make a list that holds itself. */
#define VISIT_LIMIT 4096

int target_open_file(const sk_target *target, const char *path)
{
    const struct host *host = target->host;
    scoped_fd const int root_fd = host_open_file(host, "proc/%d/root", target->pid);
    const int fd = root_fd < 0 ? -1 : open_regular(root_fd, path);
    /* A tree written by hand has the file at its top. On a live host that one may be some other instance's. */
    return fd >= 0 || host->live ? fd : open_regular(host->root_fd, path);
}

/* A node that is yet to be looked at, and the rest of the key from there. */
struct visit {
    int node;
    const char *key;
};

static void collect(yaml_document_t *document, const char *key, struct pool *strings, string_array *values)
{
    scoped_array ARRAY(struct visit) visits = { 0 };
    (void)array_add(&visits, (struct visit){ 1, key });
    for (size_t i = 0; i < visits.count && visits.count < VISIT_LIMIT; i++) {
        const yaml_node_t *node = yaml_document_get_node(document, visits.items[i].node);
        const char *rest = visits.items[i].key;
        const size_t length = strcspn(rest, ".");
        if (node && node->type == YAML_SCALAR_NODE && !*rest)
            (void)array_add(values, pool_string(strings, (const char *)node->data.scalar.value));
        if (node && node->type == YAML_SEQUENCE_NODE)
            for (const yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
                 item++)
                (void)array_add(&visits, (struct visit){ *item, rest });
        if (!node || node->type != YAML_MAPPING_NODE)
            continue;
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
             pair++) {
            const yaml_node_t *name = yaml_document_get_node(document, pair->key);
            if (name && name->type == YAML_SCALAR_NODE && name->data.scalar.length == length &&
                memcmp(name->data.scalar.value, rest, length) == 0)
                (void)array_add(&visits, (struct visit){ pair->value, rest + length + (rest[length] == '.') });
        }
    }
}

enum yaml_outcome yaml_setting_read(const sk_target *target, const char *setting, const char *path,
                                    struct pool *strings, string_array *values)
{
    const size_t length = strcspn(setting, " \t");
    const int fd = target_open_file(target, path ? path : pool_substring(strings, setting, length));
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR ? YAML_NO_FILE : YAML_UNREADABLE;
    scoped_file FILE *file = fdopen(fd, "r");
    enum yaml_outcome outcome = YAML_UNREADABLE;
    struct stat status;
    yaml_parser_t parser;
    yaml_document_t document;
    if (!file || fstat(fd, &status) < 0 || status.st_size > FILE_LIMIT_BYTES || !yaml_parser_initialize(&parser))
        return outcome;
    yaml_parser_set_input_file(&parser, file);
    if (yaml_parser_load(&parser, &document)) {
        collect(&document, setting + length + strspn(setting + length, " \t"), strings, values);
        const yaml_node_t *root = yaml_document_get_root_node(&document);
        outcome = root && root->type == YAML_MAPPING_NODE ? YAML_READ : YAML_UNREADABLE;
        yaml_document_delete(&document);
    }
    yaml_parser_delete(&parser);
    return outcome;
}
