/* A scrape reads the same whole and in pieces. */
#include "fuzz.h"

#include "source/metrics/scrape.h"

static long read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
    scoped(pool_free) struct pool strings = { 0 };
    scoped(scrape_free) struct scrape scrape;
    struct readings readings = { 0 };
    scrape_begin(&scrape, fuzz_runtime("redpanda"), &strings);
    scrape.partitions.most_counts = SIZE_MAX;
    for (size_t done = 0; done < size; done += piece)
        if (lines_feed(&scrape.lines, (const char *)data + done, size - done < piece ? size - done : piece, NULL) < 0)
            return -1;
    const long count = scrape_finish(&scrape, &readings, NULL) < 0 ? -1 : (long)readings.values.count;
    readings_free(&readings);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    must(read_in_pieces(data, size, size) == read_in_pieces(data, size, 1 + size % 61));
    return 0;
}
