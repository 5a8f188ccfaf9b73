// The parsers of a wheel and of the files in it.
#include "base/path.h"
#include "fuzz.h"
#include "wheel/cudnn.h"
#include "wheel/difference.h"
#include "wheel/evidence.h"
#include "wheel/fatbin.h"
#include "wheel/member.h"

#include <zlib.h>

static bool decode_members(const Zip *zip)
{
    bool ok = true;
    EACH(const Member, member, zip->members) {
        Str content;
        REQUIRE(path_is_inside(path_clean(path_join("/site", member->name)), "/site"));
        REQUIRE(member->span.start < member->span.end && member->span.end <= zip->source->size);
        if (!member_read(zip, member, MIB, &content)) {
            ok = false;
            continue;
        }
        REQUIRE(content.size == member->size);
        REQUIRE(crc32_z(0, (const Bytef *)content.data, content.size) == member->crc);
    }
    return ok;
}

bool fuzz_zip(Str input)
{
    const Zip *zip = zip_open(source_from_bytes(input));
    if (!zip || !decode_members(zip))
        return false;
    const Wheel *wheel = wheel_open(source_from_bytes(input), "a-1-py3-none-win_amd64.whl");
    Contents contents = {.zip = zip};
    return wheel && wheel_metadata(contents, wheel->dist_info, &wheel->name) &&
           wheel_entry_points(contents, wheel->dist_info, &(EntryPoints){0});
}

bool fuzz_metadata(Str input)
{
    const Metadata *metadata = metadata_parse(input);
    if (!metadata)
        return false;
    REQUIRE(is_valid_name(str(metadata->name)) && version_parse(str(metadata->version->text)));
    EACH(const Requirement, requirement, metadata->requires)
        REQUIRE(starts_with(requirement_text(requirement), requirement->name));
    return true;
}

bool fuzz_record(Str input)
{
    bool any = false;
    for (RecordRow row, again; take_record_row(&input, &row); any = true) {
        Buffer written = {0};
        append_record_row(&written, row);
        Str text = str(buffer_text(&written));
        REQUIRE(!strchr(row.path, '\\') && take_record_row(&text, &again));
        // Only hashes that torchpick computed are ever written.
        if (consists_of(row.hash, LETTERS DIGITS "=-_") && !starts_with(row.path, "\xef\xbb\xbf"))
            REQUIRE(same(again.path, row.path) && same(again.hash, row.hash) &&
                    again.size == row.size);
    }
    return any;
}

// A zip of one stored member.
static Contents zip_holding(Str content, const char *name)
{
    uint32_t crc = (uint32_t)crc32_z(0, (const Bytef *)content.data, content.size);
    const uint64_t header[][2] = {
        {0x04034b50, 4},   {0, 6},           {0, 4}, {crc, 4}, {content.size, 4},
        {content.size, 4}, {strlen(name), 4}};
    Buffer bytes = {0};
    for (size_t i = 0; i < COUNT(header); i++)
        for (size_t byte = 0; byte < header[i][1]; byte++)
            PUSH(bytes, (char)(header[i][0] >> 8 * byte));
    append_slice(&bytes, str(name));
    append_slice(&bytes, content);
    Zip *zip = NEW(Zip);
    zip->source = source_from_bytes((Str){bytes.items, bytes.count});
    PUSH(zip->members, (Member){.name = name,
                                .span.end = bytes.count,
                                .packed_size = content.size,
                                .size = content.size,
                                .crc = crc});
    map_put(&zip->by_name, name, zip->members.items);
    return (Contents){.zip = zip};
}

bool fuzz_headers(Str input)
{
    static const char *const in_torch[] = {"torch/include/ATen/cuda/CUDAConfig.h",
                                           "torch/version.py", "torch/lib/libtorch_python.so"};
    Cudnn cudnn;
    REQUIRE(cudnn_read(zip_holding(input, "nvidia/cudnn/include/cudnn_version.h"), false, &cudnn));
    REQUIRE(!cudnn_disagreements(&cudnn, &(Metadata){.name = "a"}).count);
    bool learned = cudnn.version;
    REQUIRE(cudnn_read(zip_holding(input, "torch/lib/cudnn64_9.dll"), false, &cudnn));
    learned = learned || cudnn.version;
    for (size_t i = 0; i < COUNT(in_torch); i++) {
        const Evidence *evidence = evidence_read(zip_holding(input, in_torch[i]), "torch");
        REQUIRE(evidence &&
                same(kernels_text(kernels_parse(evidence->kernels)), evidence->kernels));
        learned |= *evidence->kernels || *evidence->version;
    }
    REQUIRE(!changed_lines(input, input).count);
    changed_lines(input, str_from(input, input.size / 2));
    return learned;
}

static bool walk_library(Str prefix, Str input)
{
    Buffer bytes = {0};
    append_slice(&bytes, prefix);
    append_slice(&bytes, input);
    Source *library =
        source_from_bytes((Str){allocate_copy(bytes.items, bytes.count), bytes.count});
    Kernels kernels = library_kernels(library);
    size_t entries = 0;
    EACH(const Kernel, kernel, kernels)
        entries += kernel->count;
    REQUIRE(entries <= bytes.count / 64);
    REQUIRE(!kernels.count || kernels_without_strays(kernels).count);
    return library_needs(library).count + kernels.count;
}

// Seeds lack the file's magic number, so that no mutation loses it.
bool fuzz_elf(Str input)
{
    return walk_library(str("\177ELF\2\1"), input);
}

bool fuzz_pe(Str input)
{
    return walk_library(str("MZ"), input);
}

// The input is the section, which this DLL header says runs from its own end to the file's.
bool fuzz_fatbin(Str input)
{
    static const char header[128] = {
        'M', 'Z', [60] = 64, [64] = 'P', 'E', [70] = 1, [88] = '.', 'n',
        'v', '_', 'f',       'a',        't', 'b',      [107] = 1,  [108] = (char)128};
    return walk_library((Str){header, sizeof header}, input);
}
