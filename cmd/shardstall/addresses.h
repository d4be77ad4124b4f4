/* Decoding bare addresses, as addr2line does. */
#pragma once

#include "shardstall/frames.h"

/* Those in the operands, or without any in standard input. Returns an exit status. */
int decode_addresses(struct backtrace_decoder *decoder, const struct style *style, bool json, char **operands,
                     int operand_count);
