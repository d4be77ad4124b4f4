/* A log record with fields: from Docker, journalctl, or a shipper such as Fluent Bit, Vector or Filebeat. */
#pragma once

#include "base/json_scoped.h"
#include "base/text.h"
#include "log/metadata.h"

/* Adds the record's message to `message`, and the rest to the metadata. False if it has no message; it may then hold
 * other records. `ends_lines` says that a whole line's message would end in a line end, as in Docker's own files. */
bool record_read(json_t *record, int64_t latest_ms, bool ends_lines, struct log_metadata *metadata,
                 struct text *message);
