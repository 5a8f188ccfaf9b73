// An unpacked wheel against its RECORD, as declared in unpack.h.
#include "base/path.h"
#include "wheel/unpack.h"

#include <inttypes.h>

bool find_other_hashes(const Wheel *wheel, Strings *algorithms)
{
    Str text;
    Contents contents = {.zip = wheel->zip};
    if (!contents_read(contents, path_join(wheel->dist_info, "RECORD"), MAX_RECORD, &text))
        return false;
    Strings known = split(OTHER_HASHES, " ");
    EACH(const char *, algorithm, known)
        if (take_past(&(Str){text.data, text.size}, format("%s=", *algorithm)))
            PUSH(*algorithms, *algorithm);
    return true;
}

static const char *hash_like(const char *recorded, Contents contents, const UnpackedFile *file)
{
    Str rest = str(recorded);
    const char *algorithm = str_copy(take_field(&rest, '='));
    if (!has_word(OTHER_HASHES, algorithm))
        return file->hash;
    Strings known = split(file->other_hashes, " ");
    EACH(const char *, hash, known)
        if (starts_with(*hash, algorithm))
            return *hash;
    Hasher *hasher = hasher_named(algorithm);
    bool is_read =
        contents.folder && hasher_add_file(hasher, path_join(contents.folder, file->name));
    const char *hash = is_read ? hasher_finish_record(hasher) : file->hash;
    hasher_free(hasher);
    return hash;
}

static const char *row_fault(RecordRow row, Contents contents, const UnpackedFile *file)
{
    if (!file)
        return format("%s is in RECORD but not in the archive", row.path);
    const char *hash = same(row.hash, file->hash) ? row.hash : hash_like(row.hash, contents, file);
    if (!same(row.hash, hash))
        return format("%s has %s, but RECORD says %s", file->name, hash, row.hash);
    if (row.size >= 0 && (uint64_t)row.size != file->size)
        return format("%s has %" PRIu64 " bytes, but RECORD says %" PRId64, file->name, file->size,
                      row.size);
    return NULL;
}

bool check_record(Contents contents, const Unpacked *unpacked, RecordFaults *faults)
{
    const char *record = path_join(unpacked->dist_info, "RECORD");
    Str text;
    if (!contents_read(contents, record, MAX_RECORD, &text))
        return false;
    Map files = {0};
    map_reserve(&files, unpacked->files.count);
    EACH(const UnpackedFile, file, unpacked->files)
        map_put(&files, file->name, file);
    for (RecordRow row; take_record_row(&text, &row);) {
        const UnpackedFile *file = map_get(&files, row.path);
        if (!file)
            file = map_get(&files, path_clean(row.path + strspn(row.path, "/")));
        if (!*row.hash || ends_with(row.path, "/") || (file && same(file->name, record)))
            continue;
        const char *fault = row_fault(row, contents, file);
        bool bookkeeping = path_is_inside(file ? file->name : row.path, unpacked->dist_info);
        Strings *list = bookkeeping ? &faults->in_dist_info : &faults->elsewhere;
        if (fault)
            PUSH(*list, fault);
    }
    return true;
}
