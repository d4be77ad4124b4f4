/* The flight recorder: writes all that an agent sees into a folder of limited size. */
#pragma once

#include "session/agent.h"

/* Ends when the progress callback says so, or after the profile's seconds if it has any. */
int flight_record(const struct agent_options *options, sk_error *error);
