#include "fuzz.h"

#include "base/clock_time.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int64_t now_ms = INT64_C(1772593920000);
    scoped_free char *text = strndup((const char *)data, size);
    scoped_text struct text printed = { 0 };
    struct clock_time time;
    if (clock_time_parse(text, now_ms, now_ms, &time, &(sk_error){ 0 }) < 0)
        return 0;
    must(time.precision_ms > 0);
    text_add_period(&printed, time.unix_ms, time.unix_ms + time.precision_ms);
    return 0;
}
