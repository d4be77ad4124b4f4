/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* A program on no hook. We run it to name one of the kernel's addresses, which takes Linux 5.13. */
#pragma once

#include "source/heartbeat/bpf/tasks.h"

SEC("raw_tp")
int shardkit_name(const struct bpf_raw_tracepoint_args *context)
{
    static const char format[] = "%ps";
    __u64 address = context->args[0];
    return bpf_core_enum_value_exists(enum bpf_func_id___new, BPF_FUNC_snprintf___new) &&
           bpf_snprintf(globals.function, sizeof globals.function, format, &address, sizeof address) > 0;
}
