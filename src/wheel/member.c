#include "wheel/member.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#define HEADER_SIZE 30
// Up to here libarchive decodes a member; above it ISA-L's faster inflate repays its set-up.
#define SMALL_MEMBER (1 * KIB)

#define refuse(pattern, ...) fail(STATUS_REFUSED, "%s " pattern, decoder->member->name, __VA_ARGS__)

struct Decoder {
    const Member *member;
    MemberIo io;
    uint64_t offset, produced;
    uint32_t crc;
    struct inflate_state inflater;
    char input[HEADER_SIZE + 128 * KIB]; // room for the longest name and extra field
    char output[256 * KIB];              // small enough to be hashed and written while in cache
};

Decoder *decoder_new(void)
{
    return reallocate(NULL, sizeof(Decoder));
}

void decoder_free(Decoder *decoder)
{
    free(decoder);
}

static bool next_bytes(Decoder *decoder, uint64_t most, Str *bytes)
{
    if (most > decoder->member->span.end - decoder->offset)
        return refuse("%s", "overlaps the next entry");
    if (!decoder->io.peek(decoder->io.context, decoder->offset, bytes))
        return false;
    bytes->size = (size_t)SMALLER(SMALLER(bytes->size, most), 1024 * MIB);
    decoder->offset += bytes->size;
    return true;
}

static bool gather(Decoder *decoder, char *into, size_t size)
{
    for (Str bytes; size; into += bytes.size, size -= bytes.size) {
        if (!next_bytes(decoder, size, &bytes))
            return false;
        memcpy(into, bytes.data, bytes.size);
    }
    return true;
}

static bool check_local_header(Decoder *decoder, bool *has_descriptor)
{
    const Member *member = decoder->member;
    Str header = {decoder->input, HEADER_SIZE};
    if (!gather(decoder, decoder->input, HEADER_SIZE))
        return false;
    if (little_endian(header, 0, 4) != 0x04034b50)
        return refuse("%s", "has no local header");
    Str name = {header.data + HEADER_SIZE, (size_t)little_endian(header, 26, 2)};
    Str extra = {name.data + name.size, (size_t)little_endian(header, 28, 2)};
    uint64_t size = little_endian(header, 22, 4), packed = little_endian(header, 18, 4);
    uint64_t flags = little_endian(header, 6, 2), crc = little_endian(header, 14, 4);
    if (!gather(decoder, decoder->input + HEADER_SIZE, name.size + extra.size) ||
        !zip_read_extra(extra, name, (uint64_t *[]){&size, &packed}, 2))
        return false;
    if (!str_is(name, member->name))
        return refuse("is named '%.200s' in its local header", str_copy(name));
    *has_descriptor = flags & ZIP_HAS_DESCRIPTOR;
    bool agrees = crc == member->crc && size == member->size && packed == member->packed_size;
    if ((flags & 0x41) || little_endian(header, 8, 2) != member->method ||
        (!agrees && !*has_descriptor))
        return refuse("has size %" PRIu64 " and CRC %08" PRIx64 " in its local header, which "
                      "disagrees with the central directory (%" PRIu64 ", %08" PRIx32 ")",
                      size, crc, member->size, member->crc);
    return true;
}

static bool check_trailer(Decoder *decoder, bool has_descriptor)
{
    const Member *member = decoder->member;
    uint64_t size = member->span.end - decoder->offset;
    if (!has_descriptor || size > 24)
        return !size || refuse("%s", "is followed by data that the central directory omits");
    if (!gather(decoder, decoder->input, (size_t)size))
        return false;
    Str descriptor = {decoder->input, (size_t)size};
    if (size % 8 == 0)
        take(&descriptor, "PK\x07\x08");
    size_t width = descriptor.size == 20 ? 8 : 4;
    return (descriptor.size == 4 + 2 * width && little_endian(descriptor, 0, 4) == member->crc &&
            little_endian(descriptor, 4, width) == member->packed_size &&
            little_endian(descriptor, 4 + width, width) == member->size) ||
           refuse("%s", "has a data descriptor that disagrees with the central directory");
}

// ISA-L's CRC returns with the upper halves of the vector registers in use, which slows the SHA
// instructions that follow by up to a third.
static uint32_t extend_crc(uint32_t crc, Str bytes)
{
    crc = crc32_gzip_refl(crc, (const uint8_t *)bytes.data, bytes.size);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroupper");
#endif
    return crc;
}

static bool produce(Decoder *decoder, Str bytes)
{
    if (bytes.size > decoder->member->size - decoder->produced)
        return refuse("is longer than the %" PRIu64 " bytes declared", decoder->member->size);
    decoder->produced += bytes.size;
    decoder->crc = extend_crc(decoder->crc, bytes);
    return !bytes.size || decoder->io.write(decoder->io.context, bytes);
}

static bool copy_stored(Decoder *decoder)
{
    Str bytes;
    for (uint64_t left = decoder->member->packed_size; left; left -= bytes.size)
        if (!next_bytes(decoder, SMALLER(left, sizeof decoder->output), &bytes) ||
            !produce(decoder, bytes))
            return false;
    return true;
}

static bool inflate_large(Decoder *decoder)
{
    struct inflate_state *state = &decoder->inflater;
    uint64_t left = decoder->member->packed_size;
    isal_inflate_init(state);
    while (state->block_state != ISAL_BLOCK_FINISH) {
        if (!state->avail_in && left) {
            Str bytes;
            if (!next_bytes(decoder, left, &bytes))
                return false;
            left -= bytes.size;
            state->next_in = (uint8_t *)bytes.data;
            state->avail_in = (uint32_t)bytes.size;
        }
        state->next_out = (uint8_t *)decoder->output;
        state->avail_out = sizeof decoder->output;
        uint32_t offered = state->avail_in;
        int code = isal_inflate(state);
        Str made = {decoder->output, sizeof decoder->output - state->avail_out};
        bool stuck = !made.size && offered == state->avail_in;
        if (code != ISAL_DECOMP_OK || (stuck && state->block_state != ISAL_BLOCK_FINISH))
            return refuse("%s", "holds corrupt compressed data");
        if (!produce(decoder, made))
            return false;
    }
    return (!left && !state->avail_in) || refuse("%s", "has bytes after its compressed data");
}

static void put_number(char *at, uint64_t value)
{
    for (int i = 0; i < 4; i++)
        at[i] = (char)(value >> 8 * i);
}

// libarchive sees only a header made from the vetted sizes, never the wheel's own.
static bool inflate_small(Decoder *decoder)
{
    static const char blank[HEADER_SIZE + 1] = {'P', 'K', 3, 4, 20, [8] = 8, [26] = 1, [30] = 'm'};
    const Member *member = decoder->member;
    memcpy(decoder->input, blank, sizeof blank);
    put_number(decoder->input + 14, member->crc);
    put_number(decoder->input + 18, member->packed_size);
    put_number(decoder->input + 22, member->size);
    if (!gather(decoder, decoder->input + sizeof blank, (size_t)member->packed_size))
        return false;
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_format_zip_streamable(archive);
    archive_read_open_memory(archive, decoder->input, sizeof blank + (size_t)member->packed_size);
    int code = archive_read_next_header(archive, &entry);
    bool ok = true;
    while (ok && code == ARCHIVE_OK) {
        const void *data;
        size_t size;
        la_int64_t offset;
        if ((code = archive_read_data_block(archive, &data, &size, &offset)) == ARCHIVE_OK)
            ok = produce(decoder, (Str){data, size});
    }
    const char *fault = archive_error_string(archive);
    ok = ok && (code == ARCHIVE_EOF || refuse("is corrupt: %s", fault ? fault : "bad data"));
    archive_read_free(archive);
    return ok;
}

bool member_decode(Decoder *decoder, const Member *member, MemberIo io)
{
    decoder->member = member;
    decoder->io = io;
    decoder->offset = member->span.start;
    decoder->produced = decoder->crc = 0;
    bool has_descriptor;
    bool small = member->size && LARGER(member->size, member->packed_size) <= SMALL_MEMBER;
    if (!check_local_header(decoder, &has_descriptor) ||
        !(!member->method || !member->packed_size ? copy_stored(decoder)
          : small                                 ? inflate_small(decoder)
                                                  : inflate_large(decoder)))
        return false;
    if (decoder->produced != member->size)
        return refuse("has %" PRIu64 " bytes, not the %" PRIu64 " declared", decoder->produced,
                      member->size);
    if (decoder->crc != member->crc)
        return refuse("has CRC %08" PRIx32 ", not the %08" PRIx32 " declared", decoder->crc,
                      member->crc);
    return check_trailer(decoder, has_descriptor);
}

typedef struct {
    Extent packed;
    Buffer content;
} InMemory;

static bool peek_memory(void *context, uint64_t offset, Str *bytes)
{
    const Extent *packed = &((InMemory *)context)->packed;
    *bytes = str_from(packed->bytes, (size_t)(offset - packed->start));
    return true;
}

static bool write_memory(void *context, Str bytes)
{
    append_slice(&((InMemory *)context)->content, bytes);
    return true;
}

bool member_read(const Zip *zip, const Member *member, size_t limit, Str *content)
{
    if (member->size > limit || member->span.end - member->span.start > limit + MIB)
        return fail(STATUS_REFUSED, "%s is over the limit of %s", member->name, format_size(limit));
    InMemory memory = {.packed.start = member->span.start,
                       .content = {allocate((size_t)member->size + 1), 0, (size_t)member->size}};
    if (!source_read(zip->source, member->span, &memory.packed.bytes))
        return false;
    Decoder *decoder = decoder_new();
    bool ok = member_decode(decoder, member, (MemberIo){peek_memory, write_memory, &memory});
    decoder_free(decoder);
    *content = (Str){memory.content.items, memory.content.count};
    return ok;
}
