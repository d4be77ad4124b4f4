#include "perf/interrupt_cost.h"

#include "base/clock.h"
#include "base/number.h"
#include "perf/ring.h"

#include <sys/syscall.h>

#define RATE_HZ 10000
#define GAPS 9
#define LIMIT_NS (3 * NS_PER_MS)
/* Two readings of the clock are this far apart only if something came between. */
#define LEAST_GAP_NS 700
/* A longer one is another task's doing, or the hypervisor's. */
#define LONGEST_GAP_NS 60000
#define RING_BYTES ((size_t)128 << 10)

static uint64_t measure(uint32_t stack_bytes, bool user_only)
{
    const struct ring_request request = { .tid = (int32_t)syscall(SYS_gettid),
                                          .cpu = -1,
                                          .frequency_hz = RATE_HZ,
                                          .stack_bytes = stack_bytes,
                                          .user_only = user_only,
                                          .budget_bytes = stack_bytes ? RING_BYTES : 0 };
    struct ring ring;
    double gaps[GAPS];
    size_t count = 0;
    if (ring_open(&ring, &request, NULL) < 0)
        return 0;
    for (uint64_t before_ns = now_ns(), spun_ns = 0; count < GAPS && spun_ns < LIMIT_NS;) {
        const uint64_t after_ns = now_ns();
        const uint64_t gap_ns = after_ns - before_ns;
        if (gap_ns >= LEAST_GAP_NS && ring_discard(&ring) && gap_ns < LONGEST_GAP_NS)
            gaps[count++] = (double)gap_ns;
        spun_ns += least_of(gap_ns, LONGEST_GAP_NS);
        before_ns = after_ns;
    }
    ring_close(&ring);
    qsort(gaps, count, sizeof *gaps, compare_doubles);
    return count ? (uint64_t)gaps[count / 2] : 0;
}

struct interrupt_costs interrupt_costs_measure(uint32_t stack_bytes, bool user_only, bool for_large_program)
{
    const uint64_t bare_ns = measure(0, user_only);
    const uint64_t refill_ns = for_large_program ? bare_ns : 0;
    return (struct interrupt_costs){ .bare_ns = bare_ns + refill_ns,
                                     .sample_ns = measure(stack_bytes, user_only) + refill_ns };
}
