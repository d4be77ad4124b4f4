/* The input is a sample type and a register mask, and then what the kernel wrote to a ring, across its end. */
#include "fuzz.h"

#include "perf/decoder.h"
#include "perf/ring.h"

#define RING_BYTES 8192

static void decode(void *decoder, const struct ring *ring, const struct perf_event_header *record)
{
    must(record_time_offset(record, ring->format.sample_type) + sizeof(uint64_t) <= record->size);
    decoder_add(decoder, &(struct record_source){ .format = ring->format, .with_stacks = true }, record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint64_t spare[RECORD_LIMIT_BYTES / sizeof(uint64_t)];
    scoped_free struct perf_event_mmap_page *control = calloc(1, sizeof *control + RING_BYTES);
    struct ring ring = { .control = control, .data_bytes = RING_BYTES };
    if (size < sizeof ring.format || size - sizeof ring.format > RING_BYTES)
        return 0;
    memcpy(&ring.format, data, sizeof ring.format);
    control->data_offset = sizeof *control;
    control->data_head = control->data_tail = RING_BYTES - size / 16 * 8;
    for (size_t i = sizeof ring.format; i < size; i++)
        ((uint8_t *)(control + 1))[control->data_head++ % RING_BYTES] = data[i];
    scoped(decoder_free) struct decoder decoder = { .reach = REACH_ALL };
    ring_next_time(&ring, &(uint64_t){ 0 });
    ring_drain(&ring, spare, decode, &decoder);
    must(control->data_tail == control->data_head);
    array_each (space, &decoder.spaces)
        array_each (mapping, &(*space)->mappings)
            must(mapping->start < mapping->end &&
                 (mapping == (*space)->mappings.items || mapping[-1].end <= mapping->start));
    return 0;
}
