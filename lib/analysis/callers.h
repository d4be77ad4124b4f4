/* A stack told in one line. */
#pragma once

#include "analysis/ledger.h"
#include "base/text.h"

/* Up to `limit` short names, deepest first and joined by " <- ", as a string of the ledger's. Leaves out the leaf
 * unless `with_leaf`, the kernel's own frames but for their cause, and the runtime's frames above the task. */
const char *describe_callers(struct ledger *ledger, uint32_t stack, bool with_leaf, unsigned limit);

/* The same from the first function outside the C library. */
const char *describe_from_caller(struct ledger *ledger, uint32_t stack, unsigned limit);

/* And from that function. */
const char *describe_from(struct ledger *ledger, uint32_t stack, const char *function, unsigned limit);

/* Such as "read on /dev/urandom, called by store::read_entropy". */
void describe_kernel_share(struct text *text, const struct kernel_share *share);

/* Such as "fsync on /var/log/app, called by log::flush <- serve". */
void describe_block(struct text *text, const struct block *block);
