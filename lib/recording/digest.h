/* What a recording of `record` or `watch` covers, and its incidents. It lies in the gzip header's extra field, which
 * other readers pass over, so that a folder can be listed without unpacking anything. */
#pragma once

#include "rules/incidents.h"

#define DIGEST_BYTES 4096

struct digest {
    int64_t start_ms, end_ms; /* Unix time */
    uint64_t start_ns;        /* on the monotonic clock */
    uint64_t bytes;           /* that the file has at least; 0 where that is not known */
    uint32_t instance;        /* the same for as long as the process and its shards are */
    int32_t pid;
    char name[64];
    uint32_t frequency_hz;
    bool is_recorders; /* made by `record`, which may delete it */
    incident_array incidents;
};

/* It borrows the incidents. */
struct digest digest_of(const struct trace *trace, const incident_array *incidents);

/* Fills in the extra field. False when the least grave incidents had to be left out. */
bool digest_pack(const struct digest *digest, char field[DIGEST_BYTES]);

/* Replaces the field in a file that has one. */
bool digest_store(int fd, const char field[DIGEST_BYTES]);

/* False when the file has none, or it is damaged. In any case, free its incidents. */
bool digest_read(int fd, struct digest *digest);
