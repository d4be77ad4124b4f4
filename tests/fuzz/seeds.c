/* Writes a small valid input for a target that reads perf's records: seeds perf_data|ring */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define SAMPLE_TYPE                                                                                  \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | \
     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
#define REGISTERS 0x1c0
#define IDS(first, second) ((uint64_t)(second) << 32 | (first))
#define CODE 0x400000
#define STACK 0x7000

static uint64_t words[512];
static size_t count;

static void add(uint32_t type, const uint64_t *body, size_t length, const char *text)
{
    const size_t start = count++;
    memcpy(&words[count], body, length * sizeof *body);
    count += length;
    if (text)
        count += (size_t)sprintf((char *)&words[count], "%s", text) / 8 + 1;
    memcpy(&words[start], &(struct perf_event_header){ type, PERF_RECORD_MISC_USER, (uint16_t)((count - start) * 8) },
           8);
}

#define ADD(type, text, ...) add(type, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / 8, text)

int main(int argc, char **argv)
{
    ADD(PERF_RECORD_COMM, "reactor-1", IDS(7, 8));
    ADD(PERF_RECORD_MMAP2, "//anon", IDS(7, 7), CODE, 0x3000, 0, 0, 0, 0, 0);
    ADD(PERF_RECORD_MMAP, "/missing", IDS(7, 7), CODE + 0x1000, 0x1000, 0);
    ADD(PERF_RECORD_MMAP, "[vdso]", IDS(7, 7), CODE + 0x4000, 0x2000, 0);
    ADD(PERF_RECORD_FORK, NULL, IDS(9, 7), IDS(9, 7), 1);
    ADD(PERF_RECORD_LOST, NULL, 1, 3);
    for (uint64_t time = 1; time < 4; time++)
        ADD(PERF_RECORD_SAMPLE, NULL, CODE, IDS(7, 8), time * 1000000, 1, 2, PERF_CONTEXT_KERNEL, 0xffffffff81000000,
            PERF_SAMPLE_REGS_ABI_64, STACK, STACK, CODE + 8, 32, STACK + 16, CODE + time * 0x1800, 0, 0, 32);
    ADD(PERF_RECORD_EXIT, NULL, IDS(9, 7), IDS(9, 7), 5);
    const struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE,
                                           .sample_type = SAMPLE_TYPE,
                                           .sample_regs_user = REGISTERS };
    const uint64_t attribute_bytes = sizeof event + 16;
    const uint64_t data = 104 + attribute_bytes;
    const uint64_t features = data + count * 8 + 32;
    if (argc < 2 || strcmp(argv[1], "ring") == 0) {
        fwrite((uint64_t[]){ SAMPLE_TYPE, REGISTERS }, 8, 2, stdout);
        fwrite(words, 8, count, stdout);
        return 0;
    }
    /* Its features are the build IDs and the kernel's release. */
    fwrite("PERFILE2", 8, 1, stdout);
    fwrite((uint64_t[]){ 104, attribute_bytes, 104, attribute_bytes, data, count * 8, 0, 0, 1 << 2 | 1 << 4, 0, 0, 0 },
           8, 12, stdout);
    fwrite(&event, sizeof event, 1, stdout);
    fwrite((uint64_t[]){ 0, 0 }, 8, 2, stdout);
    fwrite(words, 8, count, stdout);
    fwrite((uint64_t[]){ features, 48, features + 48, 8 }, 8, 4, stdout);
    fwrite(&(struct perf_event_header){ 0, 0, 48 }, 8, 1, stdout);
    fwrite("pid.twenty bytes of id.\0\0\0\0\0/missing\0\0\0\0\4\0\0\0004.1", 48, 1, stdout);
    return 0;
}
