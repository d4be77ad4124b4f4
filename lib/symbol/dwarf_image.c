#include "symbol/dwarf_image.h"

#include "base/number.h"
#include "host/pacer.h"
#include "symbol/elf_file.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif
#define NOT_COMPRESSED 0

#define STEP_BYTES ((size_t)64 << 10)
/* A unit's header and its first entry. */
#define UNIT_HEAD_BYTES 2048
/* A multiple of any page size, so that sections share no page. */
#define ALIGNMENT_BYTES 65536
#define SECTION_LIMIT_BYTES (UINT64_C(1) << 36)

enum {
    SECTION_UNITS,
    SECTION_LINES,
};

static const char *const section_names[] = {
    [SECTION_UNITS] = ".debug_info",
    [SECTION_LINES] = ".debug_line",
    ".debug_abbrev",
    ".debug_str",
    ".debug_line_str",
    ".debug_str_offsets",
    ".debug_addr",
    ".debug_ranges",
    ".debug_rnglists",
    ".gnu_debugaltlink",
};

#define SECTION_COUNT COUNT_OF(section_names)

struct image_section {
    uint32_t compression;
    uint64_t file_offset, file_end; /* of what is yet to be read */
    uint64_t size, done;            /* unpacked */
    uint8_t *bytes;
};

struct headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[SECTION_COUNT + 2];
    char names[256];
};

struct dwarf_image {
    int fd;
    Elf *elf;
    Dwarf *dwarf;
    uint8_t *memory; /* NULL when libdw reads the file itself */
    size_t memory_bytes;
    struct image_section sections[SECTION_COUNT];
    uint64_t unit_start, unit_end;
    bool damaged;

    /* Of the section that is being unpacked. */
    z_stream zlib;
    ZSTD_DStream *zstd;
    ZSTD_inBuffer input;
    uint8_t compressed[STEP_BYTES / 4], passed_over[STEP_BYTES];
};

static struct image_section find_section(const struct dwarf_image *image, const char *name)
{
    char old_name[32];
    GElf_Shdr header;
    snprintf(old_name, sizeof old_name, ".z%s", name + 1);
    const bool old_style = !elf_file_section(image->elf, name, &header);
    if ((old_style && !elf_file_section(image->elf, old_name, &header)) || header.sh_type == SHT_NOBITS)
        return (struct image_section){ 0 };
    struct image_section section = { .file_offset = header.sh_offset,
                                     .file_end = header.sh_offset + header.sh_size,
                                     .size = header.sh_size };
    if (!old_style && !(header.sh_flags & SHF_COMPRESSED))
        return section;
    Elf64_Chdr compression = { 0 };
    if (pread(image->fd, &compression, sizeof compression, (off_t)header.sh_offset) <= 0)
        return (struct image_section){ 0 };
    section.compression = old_style ? ELFCOMPRESS_ZLIB : compression.ch_type;
    section.size = compression.ch_size;
    /* "ZLIB", and the size. */
    if (old_style) {
        memcpy(&section.size, (const char *)&compression + 4, sizeof section.size);
        section.size = be64toh(section.size);
    }
    section.file_offset += old_style ? 4 + sizeof section.size : sizeof compression;
    return section;
}

static uint64_t aligned(uint64_t bytes)
{
    return (bytes + ALIGNMENT_BYTES - 1) & ~(uint64_t)(ALIGNMENT_BYTES - 1);
}

static void write_headers(struct dwarf_image *image, const Elf64_Ehdr *original)
{
    struct headers *headers = (void *)image->memory;
    uint64_t offset = ALIGNMENT_BYTES;
    uint16_t count = 2;
    size_t name = 1;
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        struct image_section *section = &image->sections[i];
        if (!section->size)
            continue;
        headers->sections[count++] = (Elf64_Shdr){
            .sh_name = (uint32_t)name, .sh_type = SHT_PROGBITS, .sh_offset = offset, .sh_size = section->size
        };
        name += (size_t)snprintf(headers->names + name, sizeof headers->names - name, "%s", section_names[i]) + 1;
        section->bytes = image->memory + offset;
        offset += aligned(section->size);
    }
    headers->sections[1] =
        (Elf64_Shdr){ .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct headers, names), .sh_size = name };
    headers->file = *original;
    headers->file.e_phoff = headers->file.e_phnum = 0;
    headers->file.e_shoff = offsetof(struct headers, sections);
    headers->file.e_shnum = count;
    headers->file.e_shstrndx = 1;
}

static bool lay_out(struct dwarf_image *image)
{
    const Elf64_Ehdr *original = elf64_getehdr(image->elf);
    image->memory_bytes = ALIGNMENT_BYTES;
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        if (image->sections[i].size > SECTION_LIMIT_BYTES)
            return false;
        image->memory_bytes += aligned(image->sections[i].size);
    }
    void *memory = original && original->e_ident[EI_DATA] == ELFDATA2LSB
                       ? mmap(NULL, image->memory_bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED)
        return false;
    /* Or the start of each unit would take 2 MiB. */
    madvise(memory, image->memory_bytes, MADV_NOHUGEPAGE);
    image->memory = memory;
    write_headers(image, original);
    elf_end(image->elf);
    image->elf = elf_memory(memory, image->memory_bytes);
    return image->elf && inflateInit(&image->zlib) == Z_OK;
}

struct dwarf_image *dwarf_image_open(int fd, bool with_lines)
{
    struct dwarf_image *image = calloc(1, sizeof *image);
    if (!image)
        return NULL;
    image->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    image->elf = elf_file_begin(image->fd);
    bool compressed = false;
    for (size_t i = 0; image->elf && i < SECTION_COUNT; i++) {
        const struct image_section section = find_section(image, section_names[i]);
        compressed |= section.compression != NOT_COMPRESSED;
        if (with_lines || i != SECTION_LINES)
            image->sections[i] = section;
    }
    if (image->sections[SECTION_UNITS].size && (!compressed || lay_out(image)))
        return image;
    dwarf_image_close(image);
    return NULL;
}

void dwarf_image_close(struct dwarf_image *image)
{
    if (!image)
        return;
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    if (image->memory)
        munmap(image->memory, image->memory_bytes);
    inflateEnd(&image->zlib);
    ZSTD_freeDStream(image->zstd);
    release_fd(&image->fd);
    free(image);
}

uint64_t dwarf_image_unit_bytes(const struct dwarf_image *image)
{
    return image->memory ? image->sections[SECTION_UNITS].size - image->sections[SECTION_UNITS].done : 0;
}

uint64_t dwarf_image_table_bytes(const struct dwarf_image *image)
{
    uint64_t bytes = 0;
    for (size_t i = 0; image->memory && i < SECTION_COUNT; i++)
        bytes += i == SECTION_UNITS ? 0 : image->sections[i].size - image->sections[i].done;
    return bytes;
}

/* The file is read, not mapped, so that it does not stay resident. */
static void refill(struct dwarf_image *image, struct image_section *section)
{
    if (image->input.pos < image->input.size)
        return;
    const ssize_t length = pread(image->fd, image->compressed,
                                 least_of(sizeof image->compressed, section->file_end - section->file_offset),
                                 (off_t)section->file_offset);
    image->input = (ZSTD_inBuffer){ .src = image->compressed, .size = length > 0 ? (size_t)length : 0 };
    section->file_offset += image->input.size;
}

/* False when the data is damaged. */
static bool decompress(struct dwarf_image *image, uint32_t compression, ZSTD_outBuffer *output)
{
    ZSTD_inBuffer *input = &image->input;
    if (compression == NOT_COMPRESSED) {
        output->pos = least_of(output->size, input->size - input->pos);
        memcpy(output->dst, image->compressed + input->pos, output->pos);
        input->pos += output->pos;
        return true;
    }
    if (compression == ELFCOMPRESS_ZSTD)
        return (image->zstd || (image->zstd = ZSTD_createDStream())) &&
               !ZSTD_isError(ZSTD_decompressStream(image->zstd, output, input));
    z_stream *stream = &image->zlib;
    stream->next_in = image->compressed + input->pos;
    stream->avail_in = (uInt)(input->size - input->pos);
    stream->next_out = output->dst;
    stream->avail_out = (uInt)output->size;
    const int result = inflate(stream, Z_NO_FLUSH);
    input->pos = input->size - stream->avail_in;
    output->pos = output->size - stream->avail_out;
    return result == Z_OK || result == Z_STREAM_END;
}

static bool unpack_to(struct dwarf_image *image, struct image_section *section, uint64_t end, bool keep,
                      struct allowance *allowance)
{
    while (!image->damaged && section->done < end) {
        if (!allowance_permits(allowance, keep ? MIB : 0, 0))
            return false;
        pacer_yield();
        refill(image, section);
        const size_t first = image->input.pos;
        ZSTD_outBuffer output = { .dst = keep ? section->bytes + section->done : image->passed_over,
                                  .size = least_of(STEP_BYTES, end - section->done) };
        image->damaged =
            !decompress(image, section->compression, &output) || (!output.pos && image->input.pos == first);
        section->done += output.pos;
        if (section->done == section->size) {
            inflateReset(&image->zlib);
            ZSTD_freeDStream(take(image->zstd));
            image->input.pos = image->input.size;
        }
    }
    return !image->damaged;
}

Dwarf *dwarf_image_unpack(struct dwarf_image *image, bool with_units, struct allowance *allowance)
{
    /* The units come last, since they may stay unfinished. */
    for (size_t i = SECTION_COUNT; image->memory && i-- > (with_units ? SECTION_UNITS : SECTION_UNITS + 1);)
        if (!unpack_to(image, &image->sections[i], image->sections[i].size, true, allowance))
            return NULL;
    if (!image->dwarf)
        image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    return image->dwarf;
}

bool dwarf_image_next_unit(struct dwarf_image *image, struct allowance *allowance)
{
    struct image_section *units = &image->sections[SECTION_UNITS];
    const uint64_t first_page = image->unit_start & ~(uint64_t)(ALIGNMENT_BYTES - 1);
    madvise(units->bytes + first_page, aligned(units->done) - first_page, MADV_DONTNEED);
    uint32_t length = 0;
    uint64_t long_length;
    image->unit_start = image->unit_end;
    const uint64_t length_end = image->unit_start + sizeof length + sizeof long_length;
    if (length_end > units->size || !unpack_to(image, units, image->unit_start, false, allowance) ||
        units->done != image->unit_start || !unpack_to(image, units, length_end, true, allowance))
        return false;
    memcpy(&length, units->bytes + image->unit_start, sizeof length);
    memcpy(&long_length, units->bytes + image->unit_start + sizeof length, sizeof long_length);
    image->unit_end = least_of(units->size, length == UINT32_MAX ? length_end + least_of(long_length, units->size)
                                                                 : image->unit_start + sizeof length + length);
    return unpack_to(image, units, least_of(image->unit_end, image->unit_start + UNIT_HEAD_BYTES), true, allowance);
}

bool dwarf_image_load_unit(struct dwarf_image *image, struct allowance *allowance)
{
    return unpack_to(image, &image->sections[SECTION_UNITS], image->unit_end, true, allowance);
}

bool dwarf_image_permits(struct dwarf_image *image, struct allowance *allowance, uint64_t bytes, uint64_t ns)
{
    size_t size;
    char *file = !image->memory && budget_room(allowance->budget) < 2 * bytes ? elf_rawfile(image->elf, &size) : NULL;
    /* libelf reads a file that it cannot map into the heap, and then it does not start a page. */
    if (file && (uintptr_t)file % (uintptr_t)sysconf(_SC_PAGESIZE) == 0)
        madvise(file, size, MADV_DONTNEED);
    return allowance_permits(allowance, bytes, ns);
}
