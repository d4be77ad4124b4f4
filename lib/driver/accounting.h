/* Reads the kernel's accounts of a target into an observation. */
#pragma once

#include "driver/roster.h"
#include "host/cgroup.h"
#include "observation/observation.h"

/* Set the first five members, and zero the rest. */
struct accounting {
    const sk_target *target;
    struct observation *observation;
    struct launched launched; /* used if we launched the target */
    bool counts_exited;       /* add a row for threads too brief to see; only for one unbroken window */
    bool without_interrupts;  /* which take long to read on a large machine */

    const struct observed_thread *lost_shard; /* whose exit ended the window; or NULL */

    /* As they were when the window opened. */
    uint64_t host_read_ns;
    uint64_t process_ticks;
    cpu_times_array cpu_times;
    struct interrupt_table interrupts;
    quota_array quotas;
    uint64_t others_wait_ns;
};

/* Starts the window, or starts it again. */
void accounting_open_window(struct accounting *accounting);

/* Moves the window's end to now. False, with the end left where it was, when the target or a shard is gone. */
bool accounting_extend_window(struct accounting *accounting);

/* After a pause: moves the window's start, and the readings of it, on by as much as its end moves now. */
bool accounting_skip_gap(struct accounting *accounting);

/* Adds the accounts of the whole machine, which are too long to read along the way. */
void accounting_close_window(struct accounting *accounting);

/* Makes the window run from its last end to now, with the machine's accounts. False when the target is gone. */
bool accounting_roll_window(struct accounting *accounting);

void accounting_free(struct accounting *accounting);
