#include "source/metrics/deadline.h"

#include "base/clock.h"

int deadline_check(const struct deadline *deadline, bool connected, uint64_t heard_ns, sk_error *error)
{
    const uint64_t now = now_ns();
    const bool silent = now - heard_ns >= deadline->silence_ns;
    if (!connected && (silent || now >= deadline->deadline_ns))
        return fail(error, SK_SYSTEM, "connecting timed out");
    if (silent)
        return fail(error, SK_TIMED_OUT, "it took the connection and then said nothing for %.1f s",
                    seconds_of(deadline->silence_ns));
    if (now >= deadline->deadline_ns)
        return fail(error, SK_SYSTEM, "the reply did not end in time");
    return deadline->cancelled && deadline->cancelled(deadline->context)
               ? fail(error, SK_SYSTEM, "the request was interrupted")
               : 0;
}
