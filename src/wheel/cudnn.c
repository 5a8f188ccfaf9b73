#include "wheel/cudnn.h"

#include "base/path.h"
#include "records.h"

#include <ctype.h>

#define MAX_HEADER (4 * MIB)
#define FIRST_DLL_MAJOR 8
#define LAST_DLL_MAJOR 19

bool is_cudnn_package(const char *name)
{
    return starts_with(name, "nvidia-cudnn-cu") || same(name, "nvidia-cudnn");
}

// The number that a header's #define gives the macro; negative if there is none.
static int macro_value(Str header, const char *macro)
{
    for (Str line; take_line(&header, &line);) {
        uint64_t value;
        take_while(&line, " \t");
        if (!take(&line, "#"))
            continue;
        take_while(&line, " \t");
        if (take(&line, "define") && take_while(&line, " \t").size && take(&line, macro) &&
            take_while(&line, " \t(").size && take_number(&line, &value) && value < 100000)
            return (int)value;
    }
    return -1;
}

static const char *header_name(Contents contents, const char *part)
{
    static const char *const folders[] = {"nvidia/cudnn/include", "torch/include"};
    static const char *const twins[] = {"", "_v9", "_v8"};
    for (size_t i = 0; i < COUNT(folders) * COUNT(twins); i++) {
        const char *name =
            format("%s/cudnn_%s%s.h", folders[i / COUNT(twins)], part, twins[i % COUNT(twins)]);
        if (contents_have(contents, name))
            return name;
    }
    return NULL;
}

static const char *version_in(Str header, const char *part)
{
    bool is_main = same(part, "version");
    char *prefix = (char *)(is_main ? format("CUDNN") : format("CUDNN_%s", part));
    for (char *at = prefix; *at; at++)
        *at = (char)toupper((uint8_t)*at);
    int major = macro_value(header, format("%s_MAJOR", prefix));
    int minor = macro_value(header, format("%s_MINOR", prefix));
    int patch = macro_value(header, format("%s_%s", prefix, is_main ? "PATCHLEVEL" : "PATCH"));
    return major < 0 || minor < 0 || patch < 0 ? NULL : format("%d.%d.%d", major, minor, patch);
}

// A version resource holds UTF-16 pairs, such as "FileVersion" and "9.7.0.66".
static Strings file_version(Str dll)
{
    static const char key[] = "F\0i\0l\0e\0V\0e\0r\0s\0i\0o\0n\0\0";
    const char *found = memmem(dll.data, dll.size, key, sizeof key);
    Buffer version = {0};
    if (!found)
        return (Strings){0};
    Str value = str_from(dll, (size_t)(found - dll.data) + sizeof key);
    value = str_from(value, little_endian(value, 0, 2) ? 0 : 2);
    for (uint64_t unit;
         (unit = little_endian(value, 0, 2)) == '.' || (unit >= '0' && unit <= '9');) {
        PUSH(version, (char)unit);
        value = str_from(value, 2);
    }
    return split(buffer_text(&version), ".");
}

// torch for Windows bundles cuDNN without its headers, but the small main DLL gives its version.
static bool read_bundled_version(Contents contents, Cudnn *cudnn)
{
    for (int major = FIRST_DLL_MAJOR; major <= LAST_DLL_MAJOR; major++) {
        const char *name = format("torch/lib/cudnn64_%d.dll", major);
        Str dll;
        if (!contents_have(contents, name))
            continue;
        if (!contents_read(contents, name, MAX_HEADER, &dll))
            return last_error()->status == STATUS_REFUSED;
        Strings parts = file_version(dll);
        if (parts.count >= 3 && same(parts.items[0], format("%d", major)))
            cudnn->version = join((Strings){parts.items, 3, 3}, ".");
    }
    return true;
}

bool cudnn_read(Contents contents, bool parts, Cudnn *cudnn)
{
    // The version header, cuDNN 9's parts, and cuDNN 8's.
    static const char *const all[] = {"version",   "adv",       "cnn",       "graph",
                                      "ops",       "adv_infer", "adv_train", "cnn_infer",
                                      "cnn_train", "ops_infer", "ops_train"};
    Strings names = {0}, found = {0};
    for (size_t i = 0; i < (parts ? COUNT(all) : 1); i++)
        if (header_name(contents, all[i])) {
            PUSH(names, header_name(contents, all[i]));
            PUSH(found, all[i]);
        }
    *cudnn = (Cudnn){0};
    if (!contents_prefetch(contents, names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        Str header;
        if (!contents_read(contents, names.items[i], MAX_HEADER, &header))
            return false;
        const char *version = version_in(header, found.items[i]);
        if (version)
            PUSH(cudnn->headers, (CudnnHeader){path_name(names.items[i]), version});
        if (!same(found.items[i], "version"))
            continue;
        int major = macro_value(header, "CUDNN_MAX_SM_MAJOR_NUMBER");
        int minor = macro_value(header, "CUDNN_MAX_SM_MINOR_NUMBER");
        cudnn->version = version;
        cudnn->max_capability = major < 0 ? 0 : major * 10 + SMALLER(LARGER(minor, 0), 9);
    }
    return names.count || read_bundled_version(contents, cudnn);
}

Strings cudnn_disagreements(const Cudnn *cudnn, const Metadata *metadata)
{
    Strings faults = {0};
    if (!cudnn->version || !cudnn->headers.count)
        return faults;
    const char *main_header = cudnn->headers.items[0].file;
    EACH(const CudnnHeader, header, cudnn->headers)
        if (!same(header->version, cudnn->version))
            PUSH(faults, format("%s says cuDNN %s, but %s says %s", header->file, header->version,
                                main_header, cudnn->version));
    if (is_cudnn_package(metadata->name) &&
        !starts_with(format("%s.", metadata->version->public), format("%s.", cudnn->version)))
        PUSH(faults, format("%s says cuDNN %s, but METADATA says %s", main_header, cudnn->version,
                            metadata->version->text));
    return faults;
}

const CudnnRecord *cudnn_recorded(const char *version)
{
    const CudnnRecord *found = NULL;
    EACH(const CudnnRecord, record, cudnn_records)
        if (version && *version && compare_dotted(version, record->from) >= 0)
            found = record;
    return found;
}

const char *cudnn_bundled_major(const Zip *zip)
{
    EACH(const Member, member, zip->members) {
        Str name = str(member->name);
        if (take(&name, "torch/lib/cudnn64_") || take(&name, "torch/lib/libcudnn.so."))
            return str_copy(take_while(&name, DIGITS));
    }
    return NULL;
}
