/* Telling polling from work without names. A shard that the application reports idle shows what the poll loop looks
 * like; a stack of another shard that stays on the calls seen there is polling, and one that leaves them is work. */
#pragma once

#include "analysis/ledger.h"

/* A copy of the ledger's classes in which the unknown ones are decided so, to be freed.
 * NULL when there is no idle shard to learn from. The shards must have their counts and counter loads. */
struct stack_class *learn_classes(const struct ledger *ledger);
