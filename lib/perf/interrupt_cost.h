/* What one of our timer's interrupts takes from the thread that it interrupts. No counter of the kernel's has that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each is 0 when it could not be measured. */
struct interrupt_costs {
    uint64_t bare_ns;   /* without a sample */
    uint64_t sample_ns; /* with a copy of the stack */
};

/* Interrupts the calling thread for about 2 ms, and takes the median of the gaps in its clock readings.
 * A large program loses about one bare interrupt more, as it runs slower afterwards, which our loop does not. */
struct interrupt_costs interrupt_costs_measure(uint32_t stack_bytes, bool user_only, bool for_large_program);
