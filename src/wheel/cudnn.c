#include "wheel/cudnn.h"

#include "base/path.h"

#include <ctype.h>

#define MAX_HEADER (4 * MIB)

bool is_cudnn_package(const char *name)
{
    return starts_with(name, "nvidia-cudnn-cu") || same(name, "nvidia-cudnn");
}

int macro_value(Str header, const char *macro)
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
        cudnn->max_capability = major < 0 ? 0 : major * 10 + LARGER(minor, 0);
    }
    return true;
}

Strings cudnn_disagreements(const Cudnn *cudnn, const Version *package_version)
{
    Strings faults = {0};
    if (!cudnn->version)
        return faults;
    const char *main_header = cudnn->headers.items[0].file;
    EACH(const CudnnHeader, header, cudnn->headers)
        if (!same(header->version, cudnn->version))
            PUSH(faults, format("%s says cuDNN %s, but %s says %s", header->file, header->version,
                                main_header, cudnn->version));
    if (package_version &&
        !starts_with(format("%s.", package_version->public), format("%s.", cudnn->version)))
        PUSH(faults, format("%s says cuDNN %s, but METADATA says %s", main_header, cudnn->version,
                            package_version->text));
    return faults;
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
