#include "base/process.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/wheel_operand.h"
#include "machine/driver.h"
#include "wheel/difference.h"
#include "wheel/summary.h"

#define MAX_FILES_SHOWN 40
#define MAX_HEADER (4 * MIB)

static Strings only_in(Strings these, Strings others)
{
    Map known = {0};
    Strings rest = {0};
    EACH(const char *, item, others)
        map_add(&known, *item);
    EACH(const char *, item, these)
        if (map_add(&known, *item))
            PUSH(rest, *item);
    return rest;
}

static void show_sets(const char *key, const char *label, Strings before, Strings after,
                      const char *separator)
{
    Strings gained = only_in(after, before), lost = only_in(before, after);
    json_set_strings(result(), format("%s_gained", key), gained);
    json_set_strings(result(), format("%s_lost", key), lost);
    if (gained.count)
        print("%s gained:%s%s", label, separator, join(gained, separator));
    if (lost.count)
        print("%s lost:%s%s", label, separator, join(lost, separator));
}

static void show_value(const char *label, const char *before, const char *after)
{
    if (same(before, after))
        return;
    Json *change = cJSON_AddObjectToObject(json_get(result(), "changes"), label);
    json_set_text(change, "before", before);
    json_set_text(change, "after", after);
    print("%s: %s -> %s", label, before && *before ? before : "none",
          after && *after ? after : "none");
}

static const char *part_of(const char *dotted, size_t index)
{
    Strings parts = split(dotted, ".");
    return index < parts.count ? parts.items[index] : NULL;
}

static const char *max_sm_of(const Summary *summary)
{
    return summary->cudnn.max_capability ? capability_text(summary->cudnn.max_capability) : NULL;
}

static void show_cudnn(const Summary *a, const Summary *b)
{
    static const char *const macros[] = {"CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"};
    show_value("cuDNN", *a->cudnn_used ? a->cudnn_used : a->bundled_cudnn,
               *b->cudnn_used ? b->cudnn_used : b->bundled_cudnn);
    if (!a->cudnn.headers.count && !b->cudnn.headers.count)
        return;
    for (size_t i = 0; i < COUNT(macros); i++)
        show_value(macros[i], part_of(a->cudnn.version, i), part_of(b->cudnn.version, i));
    show_value("CUDNN_MAX_SM_MAJOR_NUMBER", part_of(max_sm_of(a), 0), part_of(max_sm_of(b), 0));
    show_value("CUDNN_MAX_SM_MINOR_NUMBER", part_of(max_sm_of(a), 1), part_of(max_sm_of(b), 1));
}

static Strings requirements_in(const Summary *summary)
{
    Strings texts = {0};
    EACH(const Requirement, requirement, summary->metadata->requires) {
        Str marker = str(requirement->text);
        take_field(&marker, ';');
        PUSH(texts, format("%s%s%s", requirement_text(requirement), marker.size ? "; " : "",
                           str_copy(str_trim(marker))));
    }
    return texts;
}

static void show_gpus(const Summary *a, const Summary *b)
{
    bool by_kernels = summary_knows_kernels(a) && summary_knows_kernels(b);
    bool compared = by_kernels || (a->cudnn.headers.count && b->cudnn.headers.count);
    Strings none = {0}, costs = {0};
    show_sets("gpus", "GPUs", compared ? summary_gpus(a, by_kernels) : none,
              compared ? summary_gpus(b, by_kernels) : none, " ");
    show_sets("kernels", "Kernels", by_kernels ? kernel_names(a->kernels) : none,
              by_kernels ? kernel_names(b->kernels) : none, " ");
    json_set_flag(result(), "gpus_compared", compared);
    json_set_flag(result(), "kernels_compared", by_kernels);
    if (a->libraries_unread)
        PUSH(costs, libraries_cost(a->wheel));
    if (b->libraries_unread)
        PUSH(costs, libraries_cost(b->wheel));
    if (!by_kernels)
        print("Kernels: not compared; --libraries would %s", join(costs, " and "));
}

static const char *driver_floor_of(const Summary *summary)
{
    return driver_floor(summary->cuda, starts_with(summary->wheel->name.platforms, "win"));
}

static void show_meaning(const Summary *a, const Summary *b)
{
    cJSON_AddObjectToObject(result(), "changes");
    show_gpus(a, b);
    show_value("Backend", a->evidence->backend, b->evidence->backend);
    show_value("Minimum driver", driver_floor_of(a), driver_floor_of(b));
    show_cudnn(a, b);
    show_sets("requirements", "Requirements", requirements_in(a), requirements_in(b), "\n  ");
    show_value("Version", a->wheel->name.version->text, b->wheel->name.version->text);
    show_value("Requires-Python", specifier_text(a->metadata->requires_python),
               specifier_text(b->metadata->requires_python));
    show_value("Tags", wheel_tags_text(&a->wheel->name), wheel_tags_text(&b->wheel->name));
    show_value("Size", format_size(a->wheel->zip->source->size),
               format_size(b->wheel->zip->source->size));
}

static void show_files(FileChanges changes)
{
    static const char *const kinds[] = {"added", "removed", "changed"};
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        Json *list = cJSON_AddArrayToObject(result(), kinds[kind]);
        Strings lines = {0};
        EACH(const FileChange, change, changes) {
            const Member *before = change->before, *after = change->after,
                         *either = after ? after : before;
            if (kind != (size_t)(!before ? 0 : !after ? 1 : 2))
                continue;
            Json *item = json_push(list);
            json_set_text(item, "path", either->name);
            json_set_number(item, "size", (double)either->size);
            if (before && after)
                json_set_number(item, "size_before", (double)before->size);
            PUSH(lines, format("  %s  %s%s", either->name,
                               before && after ? format("%s -> ", format_size(before->size)) : "",
                               format_size(either->size)));
        }
        size_t count = lines.count;
        lines.count = flag(OPTION_VERBOSE) ? count : SMALLER(count, MAX_FILES_SHOWN);
        if (count)
            print("\n%zu %s:\n%s%s", count, kinds[kind], join(lines, "\n"),
                  lines.count < count ? "\n  ... -v shows all" : "");
    }
}

static bool is_changed_header(const FileChange *change)
{
    if (!change->before || !change->after ||
        LARGER(change->before->size, change->after->size) > MAX_HEADER)
        return false;
    const char *name = change->after->name;
    return ends_with(name, ".h") || ends_with(name, ".hpp") || ends_with(name, ".cuh");
}

static bool show_headers(Contents a, Contents b, FileChanges changes)
{
    Strings names = {0};
    EACH(const FileChange, change, changes)
        if (is_changed_header(change) && same(change->before->name, change->after->name))
            PUSH(names, change->after->name);
    if (!contents_prefetch(a, names) || !contents_prefetch(b, names))
        return false;
    Json *json = cJSON_AddObjectToObject(result(), "headers");
    EACH(const char *, name, names) {
        Str before, after;
        if (!contents_read(a, *name, MAX_HEADER, &before) ||
            !contents_read(b, *name, MAX_HEADER, &after))
            return false;
        Strings lines = changed_lines(before, after);
        json_set_strings(json, *name, lines);
        print("\n%s\n%s", *name,
              lines.count ? join(lines, "\n") : "(only blank lines or line endings differ)");
    }
    return true;
}

static const Summary *read_side(const char *operand)
{
    const Wheel *wheel = open_wheel_operand(operand, &(const char *){NULL});
    if (!wheel)
        return NULL;
    // torch's list and cuDNN's macros say it without a gigabyte being inflated.
    bool self_describing = same(wheel->name.name, "torch") || is_cudnn_package(wheel->name.name);
    LibraryDepth usual = self_describing ? LIBRARIES_IF_SMALL : LIBRARIES_IF_LOCAL;
    return summary_read(wheel, flag(OPTION_LIBRARIES) ? LIBRARIES_ALL : usual);
}

bool diff_command(Strings wheels)
{
    const Summary *sides[2];
    defer_interruptions();
    if (!(sides[0] = read_side(wheels.items[0])) || !(sides[1] = read_side(wheels.items[1])))
        return false;
    const Wheel *a = sides[0]->wheel, *b = sides[1]->wheel;
    FileChanges changes = {0};
    if (!changed_files(a, b, &changes))
        return false;
    json_set_text(result(), "before", a->name.file);
    json_set_text(result(), "after", b->name.file);
    print_answer("%s -> %s", a->name.file, b->name.file);
    print("%s", changes.count ? "" : "They hold the same files.");
    show_meaning(sides[0], sides[1]);
    show_files(changes);
    return !flag(OPTION_VERBOSE) ||
           show_headers((Contents){.zip = a->zip}, (Contents){.zip = b->zip}, changes);
}
