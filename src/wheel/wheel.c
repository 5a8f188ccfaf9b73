#include "wheel/wheel.h"

#include "base/ini.h"
#include "base/path.h"
#include "wheel/member.h"

#include <ctype.h>

#define refuse(...) fail(STATUS_REFUSED, __VA_ARGS__)

bool contents_have(Contents contents, const char *name)
{
    return contents.zip ? zip_find(contents.zip, name) != NULL
                        : file_info(path_join(contents.folder, name)).is_file;
}

bool contents_read(Contents contents, const char *name, size_t limit, Str *content)
{
    if (!contents_have(contents, name))
        return refuse("%s is missing", name);
    if (contents.zip)
        return member_read(contents.zip, zip_find(contents.zip, name), limit, content);
    const char *path = path_join(contents.folder, name);
    if (file_info(path).size > limit)
        return refuse("%s is over the limit of %s", name, format_size(limit));
    return read_file(path, limit, content);
}

static int compare_spans(const void *left, const void *right)
{
    return ORDER(((const Span *)left)->start, ((const Span *)right)->start);
}

bool contents_prefetch(Contents contents, Strings names)
{
    if (!contents.zip)
        return true;
    LIST(Span) spans = {0};
    uint64_t total = 0;
    EACH(const char *, name, names) {
        const Member *member = zip_find(contents.zip, *name);
        if (member && (total += member->span.end - member->span.start) < 32 * MIB)
            PUSH(spans, member->span);
    }
    SORT(spans, compare_spans);
    return source_prefetch(contents.zip->source, spans.items, spans.count);
}

const char *wheel_data_scheme(const char *member, const char **below)
{
    Str rest = str(member), top = take_field(&rest, '/');
    if (!rest.size || top.size < 5 || !str_is(str_from(top, top.size - 5), ".data"))
        return NULL;
    const char *scheme = str_copy(take_field(&rest, '/'));
    *below = rest.data;
    return scheme;
}

static bool find_dist_info(Wheel *wheel)
{
    EACH(const char *, folder, wheel->zip->folders) {
        if (strchr(*folder, '/') || !ends_with(*folder, ".dist-info"))
            continue;
        if (wheel->dist_info)
            return refuse("it has both %s and %s", wheel->dist_info, *folder);
        wheel->dist_info = *folder;
    }
    if (!wheel->dist_info)
        return refuse("it has no .dist-info folder");
    Str rest = str(normal_name(str(wheel->dist_info)));
    if (!take(&rest, format("%s-", wheel->name.name)) ||
        !(isdigit((uint8_t)*rest.data) || *rest.data == 'v' || str_is(rest, "dist-info")))
        return refuse("its %s belongs to another project", wheel->dist_info);
    static const char *const required[] = {"METADATA", "WHEEL", "RECORD"};
    for (size_t i = 0; i < COUNT(required); i++)
        if (!zip_find(wheel->zip, path_join(wheel->dist_info, required[i])))
            return refuse("%s/%s is missing", wheel->dist_info, required[i]);
    return true;
}

bool is_interpreter_name(const char *name)
{
    Str rest = str(name);
    if (!take_any_case(&rest, "python") && !take_any_case(&rest, "pypy"))
        return false;
    take_while(&rest, DIGITS ".wtWT");
    return !rest.size || str_is_any_case(rest, "exe");
}

static bool check_data_member(const char *name)
{
    const char *below, *scheme = wheel_data_scheme(name, &below);
    if (!scheme)
        return true;
    if (!*below || !has_word("purelib platlib scripts headers data", scheme))
        return refuse("%s is in no known .data folder", name);
    Str rest = str(below);
    bool in_scripts = same(scheme, "scripts") ||
                      (same(scheme, "data") &&
                       (take_any_case(&rest, "bin/") || take_any_case(&rest, "scripts/")));
    if ((in_scripts && is_interpreter_name(str_copy(take_field(&rest, '/')))) ||
        (same(scheme, "data") && str_is_any_case(str(below), "pyvenv.cfg")))
        return refuse("%s would replace the interpreter", name);
    return true;
}

static bool check_windows_name(const char *name, Map *seen)
{
    const char *lower = lower_case(name);
    if (!map_add(seen, lower))
        return refuse("%s differs from another name only in letter case", name);
    for (Str rest = str(lower); rest.size;) {
        Str part = take_field(&rest, '/'), stem = str_trim(take_field(&part, '.'));
        bool port = stem.size == 4 && (take(&stem, "com") || take(&stem, "lpt"));
        if (port ? isdigit((uint8_t)*stem.data) : has_word("con prn aux nul", str_copy(stem)))
            return refuse("%s is a device name on Windows", name);
    }
    return true;
}

static bool check_members(const Wheel *wheel)
{
    Map seen = {0};
    bool windows = starts_with(wheel->name.platforms, "win");
    EACH(const Member, member, wheel->zip->members)
        if (!member->is_folder && !member->is_repeat &&
            (!check_data_member(member->name) ||
             (windows && !check_windows_name(member->name, &seen))))
            return false;
    return true;
}

Wheel *wheel_open(Source *source, const char *file_name)
{
    Wheel *wheel = NEW(Wheel);
    if ((wheel_name_parse(file_name, &wheel->name) || refuse("that is no wheel's file name")) &&
        (wheel->zip = zip_open(source)) && find_dist_info(wheel) && check_members(wheel))
        return wheel;
    set_error_context("%s", file_name);
    return NULL;
}

static bool check_wheel_version(Str text, const char *file)
{
    bool found = false;
    take(&text, "\xef\xbb\xbf");
    if (!is_utf8(text))
        return refuse("its WHEEL file is not UTF-8");
    for (Str key, value; take_header(&text, &key, &value);) {
        if (!str_is_any_case(key, "Wheel-Version") || !value.size)
            continue;
        const char *version = str_copy(value);
        if (!consists_of(version, DIGITS ".") || compare_dotted(version, "2") >= 0)
            return refuse("its Wheel-Version is %s; torchpick reads version 1", version);
        if (compare_dotted(version, "1.0") > 0)
            report(LEVEL_WARNING, "%s has the newer Wheel-Version %s", file, version);
        found = true;
    }
    return found || refuse("its WHEEL file has no Wheel-Version");
}

const Metadata *wheel_metadata(Contents contents, const char *dist_info, const WheelName *name)
{
    const char *names[] = {path_join(dist_info, "METADATA"), path_join(dist_info, "WHEEL")};
    const Metadata *metadata;
    Str text;
    if (contents_prefetch(contents, (Strings){names, 2, 2}) &&
        contents_read(contents, names[1], MAX_METADATA, &text) &&
        check_wheel_version(text, name->file) &&
        contents_read(contents, names[0], MAX_METADATA, &text) &&
        (metadata = metadata_parse(text))) {
        if (same(metadata->name, name->name) &&
            !version_compare_public(metadata->version, name->version))
            return metadata;
        set_error(STATUS_REFUSED, "its METADATA is for %s %s, not %s %s", metadata->name,
                  metadata->version->text, name->name, name->version->text);
    }
    set_error_context("%s", name->file);
    return NULL;
}

static bool is_dotted_identifier(const char *text)
{
    Str rest = str(text);
    do {
        Str part = take_field(&rest, '.');
        if (!part.size || isdigit((uint8_t)*part.data))
            return false;
        for (size_t i = 0; i < part.size; i++)
            if (!isalnum((uint8_t)part.data[i]) && part.data[i] != '_' &&
                (uint8_t)part.data[i] < 0x80)
                return false;
    } while (rest.size);
    return !ends_with(text, ".");
}

static bool is_script_name(const char *name)
{
    return *name && !has_control_character(str(name)) && !strpbrk(name, "/\\") &&
           !consists_of(name, ".") && !is_interpreter_name(name);
}

bool wheel_entry_points(Contents contents, const char *dist_info, EntryPoints *points)
{
    const char *name = path_join(dist_info, "entry_points.txt");
    Str text = {0};
    if (contents_have(contents, name) && !contents_read(contents, name, MAX_METADATA, &text))
        return false;
    IniEntries entries = ini_parse(text, "=", false);
    EACH(const IniEntry, entry, entries) {
        if (!has_word("console_scripts gui_scripts", entry->section))
            continue;
        Str value = str(entry->value);
        EntryPoint point = {.name = entry->key};
        point.module = str_copy(str_trim(take_field(&value, ':')));
        point.function = str_copy(str_trim(take_field(&value, '[')));
        if (!is_script_name(point.name))
            return refuse("the script '%s' would leave its folder or replace Python", point.name);
        if (!is_dotted_identifier(point.module) || !is_dotted_identifier(point.function))
            return refuse("the script %s names no function: %s", point.name, entry->value);
        PUSH(*points, point);
    }
    return true;
}
