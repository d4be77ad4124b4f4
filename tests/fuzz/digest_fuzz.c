/* The input is a digest's text. What is read must pack, and read back. */
#include "fuzz.h"

#include "base/number.h"
#include "recording/digest.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t head_bytes = 4;
    char field[DIGEST_BYTES];
    struct digest digest = { 0 };
    scoped_fd const int fd = memfd_create("digest", 0);
    digest_pack(&digest, field);
    memset(field + head_bytes, ' ', sizeof field - head_bytes);
    memcpy(field + head_bytes, data, least_of(size, sizeof field - head_bytes));
    must(write(fd, "\x1f\x8b\x08\x04", 4) == 4 && digest_store(fd, field));
    if (digest_read(fd, &digest)) {
        digest_pack(&digest, field);
        incidents_free(&digest.incidents);
        must(digest_store(fd, field) && digest_read(fd, &digest));
    }
    incidents_free(&digest.incidents);
    return 0;
}
