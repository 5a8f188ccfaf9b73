#include "cache/store.h"

#include "base/path.h"
#include "cache/cache.h"

#include <inttypes.h>

#define MANIFEST_HEADER "torchpick wheel 1\n"
#define MANIFEST_END "end\n"
#define FILES_WORTH_THREADS 2000

static bool write_manifest(const char *path, const Unpacked *unpacked)
{
    bool ok = write_new_file(path, str(format(MANIFEST_HEADER "%s\n", unpacked->dist_info)), false);
    for (size_t next = 0; ok && next < unpacked->files.count;) {
        ArenaMark mark = arena_mark();
        Buffer text = {0};
        while (next < unpacked->files.count && text.count < MIB) {
            const UnpackedFile *file = &unpacked->files.items[next++];
            append(&text, "%" PRIu64 "\t%" PRId64 "\t%c\t%s\t%s\t%s\n", file->size, file->modified,
                   file->executable ? 'x' : '-', file->hash, file->kernels ? file->kernels : "",
                   file->name);
        }
        ok = append_to_file(path, (Str){text.items, text.count});
        arena_rewind(mark);
    }
    return ok && append_to_file(path, str(MANIFEST_END));
}

static bool take_file(Str *rest, UnpackedFile *file)
{
    uint64_t modified;
    Str line = take_field(rest, '\n');
    if (!take_number(&line, &file->size) || !take(&line, "\t") || !take_number(&line, &modified) ||
        !take(&line, "\t"))
        return false;
    file->modified = (int64_t)modified;
    file->executable = str_is(take_field(&line, '\t'), "x");
    file->hash = str_copy(take_field(&line, '\t'));
    Str kernels = take_field(&line, '\t');
    file->kernels = kernels.size ? str_copy(kernels) : NULL;
    file->name = str_copy(line);
    line = str(file->name);
    while (line.size)
        if (str_is(take_field(&line, '/'), ".."))
            return false;
    return *file->name && *file->name != '/';
}

bool manifest_parse(Str text, Unpacked *unpacked)
{
    if (!take(&text, MANIFEST_HEADER))
        return false;
    unpacked->dist_info = str_copy(take_field(&text, '\n'));
    // No line is shorter than its hash, so the list need never grow.
    unpacked->files.items = NEW_ARRAY(UnpackedFile, unpacked->files.capacity = text.size / 48);
    while (!str_is(text, MANIFEST_END)) {
        UnpackedFile file;
        if (!take_file(&text, &file))
            return false;
        PUSH(unpacked->files, file);
    }
    return true;
}

static const char *entry_path(const char *root, const char *sha256)
{
    return format("%s/" SECTION_WHEELS "/%s", root, sha256);
}

bool store_find(const char *root, const char *sha256, Unpacked *unpacked)
{
    const char *entry = entry_path(root, sha256);
    *unpacked = (Unpacked){.folder = path_join(entry, "files"), .sha256 = sha256};
    Str text;
    if (!borrow_file(path_join(entry, "manifest"), 256 * MIB, &text))
        return false;
    bool ok = manifest_parse(text, unpacked);
    give_back_file(text);
    touch_file(entry);
    return ok;
}

typedef struct {
    const Unpacked *unpacked;
    Handle folder;
    bool rehash;
} Review;

static bool is_intact(void *context, size_t index)
{
    const Review *review = context;
    const UnpackedFile *file = &review->unpacked->files.items[index];
    FileInfo info = link_info_at(review->folder, file->name);
    // An image layer or an archive of the cache keeps only whole seconds.
    int64_t precision = info.modified % 1000000000 ? 1 : 1000000000;
    if (!info.is_file || info.size != file->size || info.is_executable != file->executable ||
        info.modified / precision != file->modified / precision)
        return false;
    ArenaMark mark = arena_mark();
    Sha256 digest;
    bool matches = !review->rehash ||
                   (sha256_of_file(path_join(review->unpacked->folder, file->name), &digest) &&
                    same(sha256_record(digest), file->hash));
    arena_rewind(mark);
    return matches;
}

bool store_is_intact(const Unpacked *unpacked, bool rehash)
{
    Review review = {unpacked, NO_HANDLE, rehash};
    size_t count = unpacked->files.count;
    size_t threads = rehash || count > FILES_WORTH_THREADS ? processor_count() : 1;
    bool intact = open_folder(unpacked->folder, &review.folder) &&
                  run_parallel(count, threads, is_intact, &review);
    close_handle(review.folder);
    return intact;
}

// Renaming first means that no other process ever sees half an entry.
static void discard(const char *entry)
{
    const char *bin = make_unique_folder(format("%s/../../" SECTION_DRAFTS "/old-", entry));
    bin = bin ? path_real(bin) : NULL;
    if (bin && move_path(entry, path_join(bin, "entry")))
        remove_tree(bin);
}

void store_evict(const Unpacked *unpacked)
{
    discard(path_parent(unpacked->folder));
}

const char *store_draft(const char *root, const char *key)
{
    const char *drafts = path_join(root, SECTION_DRAFTS);
    Strings names = list_folder(drafts);
    EACH(const char *, name, names)
        if (starts_with(*name, key))
            remove_tree(path_join(drafts, *name));
    const char *draft = make_unique_folder(format("%s/%s-", drafts, key));
    return draft ? path_join(draft, "files") : NULL;
}

bool store_commit(const char *root, Unpacked *unpacked)
{
    const char *draft = path_parent(unpacked->folder), *entry = entry_path(root, unpacked->sha256);
    if (!write_manifest(path_join(draft, "manifest"), unpacked) ||
        !make_folders(path_parent(entry)))
        return false;
    if (!move_path(draft, entry)) {
        // The same content may have come from another URL.
        Unpacked twin;
        if (store_find(root, unpacked->sha256, &twin)) {
            *unpacked = twin;
            return remove_tree(draft);
        }
        discard(entry);
        if (!move_path(draft, entry))
            return false;
    }
    unpacked->folder = path_join(entry, "files");
    return true;
}
