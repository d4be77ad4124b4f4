#include "source/metrics/adapters/adapter.h"

#include <math.h>

const struct adapter *adapter_of(const struct runtime *runtime, sk_error *error)
{
    static const struct adapter *const adapters[] = { &ceph_adapter, &dpdk_adapter, &ovs_adapter, &spdk_adapter,
                                                      &valkey_adapter };
    scoped_text struct text names = { 0 };
    for (size_t i = 0; i < COUNT_OF(adapters); i++) {
        if (equal(adapters[i]->name, runtime->adapter))
            return adapters[i];
        text_join(&names, ", ", "%s", adapters[i]->name);
    }
    return fail_null(error, SK_BAD_INPUT, "%s: 'adapter' names '%s', which is unknown; use one of %s",
                     runtime->adapter_origin, runtime->adapter, text_string(&names));
}

double adapter_number(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : (double)NAN;
}

int adapter_add(struct scrape *scrape, const char *name, const char *label, double number, double value,
                sk_error *error)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.0f", number);
    const struct exposed_series series = {
        .name = name, .labels = { { label, digits } }, .label_count = 1, .value = value
    };
    return scrape_add(scrape, &series, error);
}
