/* Our BPF programs in the kernel. They belong to our descriptors, and are gone when those are closed. */
#pragma once

#include "host/host.h"
#include "source/heartbeat/bpf/shared.h"

/* Switches and wake-ups are always hooked. */
enum hook {
    HOOK_CALLS = 1,  /* every system call's entry */
    HOOK_TIMERS = 2, /* every timer's expiry */
    HOOK_TICKS = 4,  /* timers of our own, by programs_run_at */
};

struct programs {
    struct bpf_globals *globals;
    struct loop *loops;
    struct sleep *sleeps;
};

typedef int report_handler(void *context, void *report, size_t bytes);

/* The memory that they lock, for that many threads. */
uint64_t programs_bytes(size_t threads);

/* Loads them for these threads, whose loops are all inactive. The error reads on from "BPF is not used: ". */
struct programs *programs_load(const id_array *tids, unsigned hooks, report_handler *handle, void *context,
                               sk_error *error);
void programs_free(struct programs *programs);

int programs_attach(struct programs *programs, sk_error *error);
void programs_detach(struct programs *programs);
/* Has a perf event ask them whether to take each of its samples. */
bool programs_run_at(const struct programs *programs, int event_fd);

/* Hands on the reports so far. */
void programs_drain(struct programs *programs);

/* A `kernel_namer`, for the symbolizer. */
const char *programs_name_kernel(void *programs, uint64_t address);
