#include "base/digest.h"

#include <openssl/evp.h>
#include <stdlib.h>

#define BLOCK 64
// Two blocks: few enough that the processor can start on one turn while it ends the last.
#define TURN ((size_t)2 * BLOCK)

struct Hasher {
    EVP_MD_CTX *context;
    uint64_t size;
    const char *name;
};

static Hasher *hasher_for(const char *name, const EVP_MD *algorithm)
{
    Hasher *hasher = reallocate(NULL, sizeof(Hasher));
    *hasher = (Hasher){EVP_MD_CTX_new(), 0, name};
    if (!hasher->context || !EVP_DigestInit_ex(hasher->context, algorithm, NULL))
        abort();
    return hasher;
}

Hasher *hasher_new(void)
{
    return hasher_for("sha256", EVP_sha256());
}

Hasher *hasher_named(const char *algorithm)
{
    return hasher_for(algorithm, same(algorithm, "sha384") ? EVP_sha384() : EVP_sha512());
}

void hasher_add(Hasher *hasher, Str bytes)
{
    EVP_DigestUpdate(hasher->context, bytes.data, bytes.size);
    hasher->size += bytes.size;
}

static void complete_block(Hasher *hasher, Str *bytes)
{
    Str rest_of_block = {bytes->data, SMALLER(bytes->size, -hasher->size % BLOCK)};
    hasher_add(hasher, rest_of_block);
    *bytes = str_from(*bytes, rest_of_block.size);
}

// Each round of SHA-256 waits for the last, so one hash leaves the processor half idle. Two that
// take short turns overlap.
void hashers_add(Hasher *hasher, Str bytes, Hasher *other, Str *waiting)
{
    complete_block(hasher, &bytes);
    complete_block(other, waiting);
    size_t shared = SMALLER(bytes.size, waiting->size) / TURN * TURN;
    for (size_t at = 0; at < shared; at += TURN) {
        hasher_add(hasher, (Str){bytes.data + at, TURN});
        hasher_add(other, (Str){waiting->data + at, TURN});
    }
    hasher_add(hasher, str_from(bytes, shared));
    *waiting = str_from(*waiting, shared);
}

static size_t finish_into(Hasher *hasher, uint8_t *digest)
{
    unsigned size;
    if (!EVP_DigestFinal_ex(hasher->context, digest, &size) ||
        !EVP_DigestInit_ex(hasher->context, NULL, NULL))
        abort();
    hasher->size = 0;
    return size;
}

Sha256 hasher_finish(Hasher *hasher)
{
    Sha256 digest;
    finish_into(hasher, digest.bytes);
    return digest;
}

void hasher_free(Hasher *hasher)
{
    EVP_MD_CTX_free(hasher->context);
    free(hasher);
}

Sha256 sha256_of(Str bytes)
{
    Sha256 digest;
    if (!EVP_Digest(bytes.data, bytes.size, digest.bytes, NULL, EVP_sha256(), NULL))
        abort();
    return digest;
}

bool hasher_add_file(Hasher *hasher, const char *path)
{
    Handle file;
    if (!open_file(path, &file))
        return false;
    char buffer[128 * KIB];
    bool ok = true;
    for (uint64_t at = 0, size = handle_info(file).size; ok && at < size; at += sizeof buffer) {
        Str block = {buffer, (size_t)SMALLER(size - at, sizeof buffer)};
        if ((ok = read_at(file, at, buffer, block.size)))
            hasher_add(hasher, block);
    }
    close_handle(file);
    return ok || fail_within("%s", path);
}

bool sha256_of_file(const char *path, Sha256 *digest)
{
    Hasher *hasher = hasher_new();
    bool ok = hasher_add_file(hasher, path);
    *digest = hasher_finish(hasher);
    hasher_free(hasher);
    return ok;
}

const char *sha256_hex(Sha256 digest)
{
    char *hex = allocate(2 * sizeof digest.bytes + 1);
    for (size_t i = 0; i < 2 * sizeof digest.bytes; i++)
        hex[i] = "0123456789abcdef"[digest.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return hex;
}

static const char *spell(const char *algorithm, const uint8_t *digest, size_t size)
{
    char text[2 * EVP_MAX_MD_SIZE];
    EVP_EncodeBlock((uint8_t *)text, digest, (int)size);
    for (char *at = text; *at; at++)
        *at = (char)(*at == '+' ? '-' : *at == '/' ? '_' : *at == '=' ? 0 : *at);
    return format("%s=%s", algorithm, text);
}

const char *sha256_record(Sha256 digest)
{
    return spell("sha256", digest.bytes, sizeof digest.bytes);
}

const char *hasher_finish_record(Hasher *hasher)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    size_t size = finish_into(hasher, digest);
    return spell(hasher->name, digest, size);
}
