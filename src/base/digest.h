// SHA-256, and the other hashes that a RECORD may name.
#pragma once

#include "base/files.h"

typedef struct {
    uint8_t bytes[32];
} Sha256;
typedef struct Hasher Hasher;

// What a RECORD may use besides SHA-256.
#define OTHER_HASHES "sha384 sha512"

Hasher *hasher_new(void);
// For one of OTHER_HASHES. Only hasher_finish_record() gives its result.
Hasher *hasher_named(const char *algorithm);
void hasher_add(Hasher *hasher, Str bytes);
bool hasher_add_file(Hasher *hasher, const char *path);
// Adds `bytes` to `hasher`, and takes up to about as much from `waiting` for `other`.
void hashers_add(Hasher *hasher, Str bytes, Hasher *other, Str *waiting);
// Leaves the hasher ready for the next input.
Sha256 hasher_finish(Hasher *hasher);
// The same, as a RECORD spells it: "sha256=" and URL-safe base64 without padding.
const char *hasher_finish_record(Hasher *hasher);
void hasher_free(Hasher *hasher);

Sha256 sha256_of(Str bytes);
bool sha256_of_file(const char *path, Sha256 *digest);
const char *sha256_hex(Sha256 digest);
const char *sha256_record(Sha256 digest);
