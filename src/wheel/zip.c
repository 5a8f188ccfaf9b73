#include "wheel/zip.h"

#include "base/path.h"

#include <ctype.h>
#include <inttypes.h>

#define MAX_ENTRIES 500000
#define MAX_DIRECTORY (100 * MIB)
#define MAX_NAME 1024
#define MAX_DEPTH 64
#define GB UINT64_C(1000000000)
#define MAX_UNPACKED (100 * GB)
// Past this size, a wheel may not unpack to more than MAX_RATIO times its own.
#define ANY_RATIO_BELOW (8 * GB)
#define MAX_RATIO 100

#define END_SIZE 22
#define LOCATOR_SIZE 20
#define END64_SIZE 56
#define ENTRY_SIZE 46
#define LOCAL_HEADER_SIZE 30
#define OVERFLOWED 0xffffffffU

#define refuse(...) fail(STATUS_REFUSED, __VA_ARGS__)

typedef struct {
    uint64_t entries, size, offset;
    uint64_t records_start; // where the end records begin
} End;

// The end record is the last one that only its comment and zeros follow.
static bool find_end_record(Str tail, size_t *found)
{
    size_t used = tail.size;
    while (used && !tail.data[used - 1])
        used--;
    for (size_t at = tail.size; at-- >= END_SIZE;) {
        size_t start = at + 1 - END_SIZE, end = at + 1 + little_endian(tail, start + 20, 2);
        if (little_endian(tail, start, 4) == 0x06054b50 && end >= used && end <= tail.size) {
            *found = start;
            return true;
        }
    }
    return false;
}

static bool read_end64(Source *source, Str locator, End *end)
{
    uint64_t start = little_endian(locator, 8, 8),
             locator_start = end->records_start - LOCATOR_SIZE;
    Str record;
    if (locator_start < END64_SIZE || start != locator_start - END64_SIZE)
        return refuse("its ZIP64 end record is misplaced, or has extensible data");
    if (!source_read(source, (Span){start, locator_start}, &record))
        return false;
    if (little_endian(record, 0, 4) != 0x06064b50 || little_endian(record, 4, 8) != END64_SIZE - 12)
        return refuse("its ZIP64 end record is malformed");
    End wide = {little_endian(record, 32, 8), little_endian(record, 40, 8),
                little_endian(record, 48, 8), start};
    if ((end->entries != 0xffff && end->entries != wide.entries) ||
        (end->size != OVERFLOWED && end->size != wide.size) ||
        (end->offset != OVERFLOWED && end->offset != wide.offset))
        return refuse("its two end records disagree");
    *end = wide;
    return true;
}

static bool read_end(Source *source, End *end)
{
    Str tail, locator = {0};
    size_t at = 0;
    for (size_t reach = 32 * KIB;; reach *= 4) {
        Span span = {source->size - SMALLER(source->size, reach), source->size};
        if (!source_read(source, span, &tail))
            return false;
        if (find_end_record(tail, &at))
            break;
        if (reach > 64 * KIB)
            return refuse("it is no zip file, is cut short, or has data after its end");
    }
    *end = (End){little_endian(tail, at + 10, 2), little_endian(tail, at + 12, 4),
                 little_endian(tail, at + 16, 4), source->size - tail.size + at};
    Str comment = str_from(tail, at + END_SIZE);
    if (take_past(&comment, "PK\x03\x04") || take_past(&comment, "PK\x05\x06"))
        return refuse("its comment hides another zip");
    uint64_t disks = little_endian(tail, at + 4, 4);
    if ((disks && disks != OVERFLOWED) || little_endian(tail, at + 8, 2) != end->entries)
        return refuse("it spans several disks, or miscounts its entries");
    uint64_t start = end->records_start;
    if (start >= LOCATOR_SIZE &&
        !source_read(source, (Span){start - LOCATOR_SIZE, start}, &locator))
        return false;
    return little_endian(locator, 0, 4) != 0x07064b50 || read_end64(source, locator, end);
}

bool zip_read_extra(Str extra, Str name, uint64_t *values[], size_t count)
{
    while (extra.size >= 4) {
        Str field = str_from(extra, 4);
        uint64_t kind = little_endian(extra, 0, 2);
        size_t size = (size_t)little_endian(extra, 2, 2), used = 0;
        if (size > field.size)
            return refuse("%.*s has a malformed extra field", SLICE(name));
        field.size = size;
        for (size_t i = 0; kind == 0x0001 && i < count; i++)
            if (*values[i] == OVERFLOWED && used + 8 <= size) {
                *values[i] = little_endian(field, used, 8);
                used += 8;
            }
        if (kind == 0x7075 &&
            (size != name.size + 5 || memcmp(field.data + 5, name.data, name.size) != 0))
            return refuse("%.*s has a second, different name", SLICE(name));
        extra = str_from(extra, 4 + size);
    }
    return true;
}

bool has_control_character(Str text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    for (size_t i = 0; i < text.size; i++)
        if (bytes[i] < ' ' || bytes[i] == 0x7f || (i && bytes[i - 1] == 0xc2 && bytes[i] < 0xa0))
            return true;
    return false;
}

static const char *fault_in_name(Str name)
{
    if (!name.size || name.size > MAX_NAME)
        return "is empty or over the limit of 1024 bytes";
    if (!is_utf8(name))
        return "is not UTF-8";
    if (has_control_character(name) || memchr(name.data, '\\', name.size))
        return "holds a control character or a backslash";
    if (*name.data == '/' || (name.size > 1 && name.data[1] == ':' && isalpha((uint8_t)*name.data)))
        return "is absolute";
    for (int depth = 0; name.size; depth++) {
        Str part = take_field(&name, '/');
        if (!part.size || str_is(part, "..") || str_is(part, "."))
            return "has an empty, . or .. part";
        if (depth == MAX_DEPTH)
            return "is nested past the limit of 64 folders";
    }
    return NULL;
}

static bool take_entry(Str *rest, Member *member)
{
    Str entry = *rest, name = str_from(entry, ENTRY_SIZE);
    size_t name_size = (size_t)little_endian(entry, 28, 2);
    size_t extra_size = (size_t)little_endian(entry, 30, 2);
    size_t size = ENTRY_SIZE + name_size + extra_size + (size_t)little_endian(entry, 32, 2);
    if (size > entry.size || little_endian(entry, 0, 4) != 0x02014b50)
        return refuse("its central directory is malformed, or miscounts its entries");
    name.size = name_size;
    *rest = str_from(entry, size);
    const char *fault = fault_in_name(name);
    if (fault)
        return refuse("the name '%.200s' %s", str_copy(name), fault);
    *member = (Member){
        .name = str_copy(name),
        .span.start = little_endian(entry, 42, 4),
        .packed_size = little_endian(entry, 20, 4),
        .size = little_endian(entry, 24, 4),
        .crc = (uint32_t)little_endian(entry, 16, 4),
        .method = (uint16_t)little_endian(entry, 10, 2),
        .executable = little_endian(entry, 40, 2) & 0111,
        .is_folder = name.data[name.size - 1] == '/',
    };
    uint64_t *wide[] = {&member->size, &member->packed_size, &member->span.start};
    if (!zip_read_extra((Str){name.data + name_size, extra_size}, name, wide, COUNT(wide)))
        return false;
    if (little_endian(entry, 8, 2) & 0x41)
        return refuse("%s is encrypted", member->name);
    if (member->method && member->method != ZIP_DEFLATED)
        return refuse("%s uses compression method %d, not stored or deflate", member->name,
                      member->method);
    return !member->is_folder || !member->size || refuse("the folder %s has content", member->name);
}

static int compare_offsets(const void *left, const void *right)
{
    return ORDER(((const Member *)left)->span.start, ((const Member *)right)->span.start);
}

static bool check_layout(Zip *zip)
{
    SORT(zip->members, compare_offsets);
    uint64_t next = zip->directory.start;
    for (size_t i = zip->members.count; i--;) {
        Member *member = &zip->members.items[i];
        member->span.end = next;
        next = member->span.start;
        if (next > member->span.end || member->span.end - next < LOCAL_HEADER_SIZE ||
            member->packed_size > member->span.end - next - LOCAL_HEADER_SIZE)
            return refuse("%s overlaps another entry", member->name);
        zip->unpacked_size += SMALLER(member->size, MAX_UNPACKED + 1);
    }
    if (next)
        return refuse("it has data before its first entry");
    if (zip->unpacked_size > MAX_UNPACKED ||
        zip->unpacked_size > LARGER(ANY_RATIO_BELOW, zip->source->size * MAX_RATIO))
        return refuse("it unpacks to %s, over the limit (100 GB, or past 8 GB 100 times its size)",
                      format_size(zip->unpacked_size));
    return true;
}

static bool note_folder(Zip *zip, Map *seen, const char *folder)
{
    if (same(folder, ".") || !map_add(seen, folder))
        return true;
    if (zip_find(zip, folder))
        return refuse("%s is both a file and a folder", folder);
    if (seen->count > MAX_ENTRIES)
        return refuse("it has more folders than the limit of %d", MAX_ENTRIES);
    bool ok = note_folder(zip, seen, path_parent(folder));
    PUSH(zip->folders, folder);
    return ok;
}

static bool index_names(Zip *zip)
{
    map_reserve(&zip->by_name, zip->members.count);
    EACH(Member, member, zip->members) {
        const Member *first = zip_find(zip, member->name);
        if (first && (first->crc != member->crc || first->size != member->size ||
                      first->executable != member->executable))
            return refuse("%s appears twice, with different content", member->name);
        if (!(member->is_repeat = first))
            map_put(&zip->by_name, member->name, member);
    }
    Map seen = {0};
    Str previous = {0};
    EACH(const Member, member, zip->members) {
        Str folder = {member->name, (size_t)(path_name(member->name) - member->name)};
        if (member->is_folder && zip_find(zip, path_parent(member->name)))
            return refuse("%s is both a file and a folder", member->name);
        if (member->is_folder || !folder.size ||
            (folder.size == previous.size && !memcmp(folder.data, previous.data, folder.size)))
            continue;
        previous = folder;
        if (!note_folder(zip, &seen, path_parent(member->name)))
            return false;
    }
    return true;
}

static bool read_directory(Zip *zip)
{
    End end;
    if (!read_end(zip->source, &end))
        return false;
    if (end.entries > MAX_ENTRIES || end.size > MAX_DIRECTORY)
        return refuse("it has %" PRIu64 " entries in %s, over the limit of %d in %s", end.entries,
                      format_size(end.size), MAX_ENTRIES, format_size(MAX_DIRECTORY));
    if (end.size > end.records_start || end.offset != end.records_start - end.size ||
        end.entries > end.size / ENTRY_SIZE)
        return refuse("its central directory is not where, or what, its end record says");
    zip->directory.start = end.offset;
    if (!source_read(zip->source, (Span){end.offset, zip->source->size}, &zip->directory.bytes))
        return false;
    Str rest = {zip->directory.bytes.data, (size_t)end.size};
    zip->members.count = (size_t)end.entries;
    zip->members.items = NEW_ARRAY(Member, zip->members.count);
    EACH(Member, member, zip->members)
        if (!take_entry(&rest, member))
            return false;
    return !rest.size || refuse("its central directory holds more entries than it counts");
}

Zip *zip_open(Source *source)
{
    Zip *zip = NEW(Zip);
    zip->source = source;
    return read_directory(zip) && check_layout(zip) && index_names(zip) ? zip : NULL;
}

const Member *zip_find(const Zip *zip, const char *name)
{
    return map_get(&zip->by_name, name);
}
