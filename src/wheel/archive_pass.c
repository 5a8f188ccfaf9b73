#include "wheel/archive_pass.h"

// The directory is hashed from the copy that was parsed, so the hash vouches for that very copy.
static bool view_next(ArchivePass *pass)
{
    uint64_t start = pass->view.start + pass->view.bytes.size;
    Str bytes = pass->zip->directory.bytes;
    hasher_add(pass->hasher, pass->unhashed);
    if (start != pass->zip->directory.start &&
        !stream_peek(pass->stream, pass->reader, start, &bytes))
        return false;
    pass->view = (Extent){start, bytes};
    pass->unhashed = bytes;
    if (pass->progress)
        *pass->progress += bytes.size;
    return pass->copy == NO_HANDLE || write_all(pass->copy, bytes);
}

bool archive_pass_peek(ArchivePass *pass, uint64_t offset, Str *bytes)
{
    while (offset - pass->view.start >= pass->view.bytes.size)
        if (!view_next(pass))
            return false;
    *bytes = str_from(pass->view.bytes, (size_t)(offset - pass->view.start));
    return true;
}

void archive_pass_hash_beside(ArchivePass *pass, Hasher *hasher, Str bytes)
{
    hashers_add(hasher, bytes, pass->hasher, &pass->unhashed);
}

bool archive_pass_finish(ArchivePass *pass, const char **sha256)
{
    if (!archive_pass_peek(pass, pass->zip->source->size - 1, &(Str){0}))
        return false;
    hasher_add(pass->hasher, pass->unhashed);
    *sha256 = sha256_hex(hasher_finish(pass->hasher));
    return true;
}
