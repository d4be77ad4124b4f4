#include "metrics/patience.h"

#include "base/clock.h"

int patience_check(const struct patience *patience, bool connected, uint64_t heard_ns, sk_error *error)
{
    const uint64_t now = now_ns();
    const bool silent = now - heard_ns >= patience->silence_ns;
    if (!connected && (silent || now >= patience->deadline_ns))
        return fail(error, SK_SYSTEM, "connecting timed out");
    if (silent)
        return fail(error, SK_TIMED_OUT, "it took the connection and then said nothing for %.1f s",
                    seconds_of(patience->silence_ns));
    if (now >= patience->deadline_ns)
        return fail(error, SK_SYSTEM, "the reply did not end in time");
    return patience->cancelled && patience->cancelled(patience->context)
               ? fail(error, SK_SYSTEM, "the request was interrupted")
               : 0;
}
