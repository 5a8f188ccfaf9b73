#include "wheel/difference.h"

#include "base/path.h"

// How far ahead to look for the line where two texts agree again.
#define LOOKAHEAD 200

static const char *versionless(const char *name)
{
    Str rest = str(name);
    const char *top = str_copy(take_field(&rest, '/'));
    bool versioned = rest.size && (ends_with(top, ".dist-info") || ends_with(top, ".data"));
    return versioned ? format("*%s/%s", strrchr(top, '.'), rest.data) : name;
}

static bool read_hashes(const Wheel *wheel, Map *hashes)
{
    Str text;
    if (!contents_read((Contents){.zip = wheel->zip}, path_join(wheel->dist_info, "RECORD"),
                       MAX_RECORD, &text))
        return fail_within("%s", wheel->name.file);
    for (RecordRow row; take_record_row(&text, &row);)
        if (starts_with(row.hash, "sha256="))
            map_put(hashes, row.path, row.hash);
    return true;
}

static const char *change_name(const FileChange *change)
{
    return (change->after ? change->after : change->before)->name;
}

static int compare_changes(const void *left, const void *right)
{
    return strcmp(change_name(left), change_name(right));
}

bool changed_files(const Wheel *before, const Wheel *after, FileChanges *changes)
{
    Map old_hashes = {0}, new_hashes = {0}, old_members = {0}, matched = {0};
    if (!read_hashes(before, &old_hashes) || !read_hashes(after, &new_hashes))
        return false;
    EACH(const Member, member, before->zip->members)
        if (!member->is_folder && !member->is_repeat)
            map_put(&old_members, versionless(member->name), member);
    EACH(const Member, member, after->zip->members) {
        if (member->is_folder || member->is_repeat)
            continue;
        const Member *old = map_get(&old_members, versionless(member->name));
        const char *old_hash = old ? map_get(&old_hashes, old->name) : NULL,
                   *new_hash = map_get(&new_hashes, member->name);
        if (old)
            map_add(&matched, old->name);
        if (!old || old->size != member->size || old->crc != member->crc ||
            (old_hash && new_hash && !same(old_hash, new_hash)))
            PUSH(*changes, (FileChange){old, member});
    }
    EACH(const Member, member, before->zip->members)
        if (!member->is_folder && !member->is_repeat && !map_get(&matched, member->name))
            PUSH(*changes, (FileChange){member, NULL});
    SORT(*changes, compare_changes);
    return true;
}

static Strings lines_of(Str text)
{
    Strings lines = {0};
    for (Str line; take_line(&text, &line);)
        if (str_trim(line).size)
            PUSH(lines, str_copy(line));
    return lines;
}

// The fewest lines to drop from the two, in all, before they agree.
static void find_agreement(Strings a, Strings b, size_t *from_a, size_t *from_b)
{
    for (size_t total = 0; total < LOOKAHEAD; total++)
        for (*from_a = 0; *from_a <= total; ++*from_a)
            if (*from_b = total - *from_a,
                *from_a < a.count && *from_b < b.count && same(a.items[*from_a], b.items[*from_b]))
                return;
    *from_a = SMALLER(a.count, LOOKAHEAD / 2);
    *from_b = SMALLER(b.count, LOOKAHEAD / 2);
}

static void drop_lines(Strings *lines, size_t count, const char *sign, Strings *changes)
{
    for (; count && lines->count; count--, lines->items++, lines->count--)
        if (sign)
            PUSH(*changes, format("%s %s", sign, lines->items[0]));
}

Strings changed_lines(Str before, Str after)
{
    Strings a = lines_of(before), b = lines_of(after), changes = {0};
    while (a.count || b.count) {
        size_t lost, gained;
        find_agreement(a, b, &lost, &gained);
        bool agree = !lost && !gained;
        drop_lines(&a, agree ? 1 : lost, agree ? NULL : "-", &changes);
        drop_lines(&b, agree ? 1 : gained, agree ? NULL : "+", &changes);
    }
    return changes;
}
