/* Running the command after "--". It is held back until we are ready to watch it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Makes the process, and makes us the parent of its orphans. Returns its PID, or -1 after a remark. */
int32_t launch_prepare(char **words);

/* Lets it run. False, after a remark, when the program cannot be started. */
bool launch_release(void);

/* Whether it has ended. It stays a zombie, so that its figures can still be read. */
bool launch_ended(void);

/* Waits for it, and gives our own status if that is not 0, else its status as a shell would.
 * One that was never released is not run. If we were interrupted by a signal that it did not get too, it is passed on.
 */
int launch_finish(int own_status);

/* A progress callback that shows nothing, and ends the window on Ctrl-C or with the launched command. */
int stop_on_interrupt(void *context, double elapsed_seconds, double total_seconds);
