/* Where an application was told to run: on its command line, and in the file that its service reads. */
#pragma once

#include "host/target.h"
#include "trace/placement.h"

/* Both leave only the flags that the runtime names in the host's transcript. */
void configured_read_flags(const sk_target *target, struct configured *configured);
void configured_read_file(const sk_target *target, struct configured *configured);

/* Fills in the CPUs that a tuner keeps for interrupts and the file that says so, or else why that is not known. */
void configured_read_irq_cpus(struct placed_process *process, struct pool *strings);
/* From shell text: the words of the last assignment to `variable`, in the form of process_read_arguments. */
void shell_variable_words(char *text, const char *variable, struct text *words);
