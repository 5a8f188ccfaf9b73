// SHA-256, and the other hashes that a RECORD may name.
#pragma once

#include "base/files.h"

typedef struct {
    uint8_t bytes[32];
} Sha256;
typedef struct Hasher Hasher;

Hasher *hasher_new(void);
void hasher_add(Hasher *hasher, Str bytes);
// Adds `bytes` to `hasher`, and takes up to about as much from `waiting` for `other`.
void hashers_add(Hasher *hasher, Str bytes, Hasher *other, Str *waiting);
// Leaves the hasher ready for the next input.
Sha256 hasher_finish(Hasher *hasher);
void hasher_free(Hasher *hasher);

Sha256 sha256_of(Str bytes);
bool sha256_of_file(const char *path, Sha256 *digest);
const char *sha256_hex(Sha256 digest);
// As a RECORD spells it: "sha256=" and URL-safe base64 without padding.
const char *sha256_record(Sha256 digest);
// The same spelling for "sha384" or "sha512", of `bytes` and then of the file, if one is named.
const char *record_hash(const char *algorithm, const char *path, Str bytes);
