// Unpacked wheels, each in a folder named by the archive's SHA-256, beside a manifest.
#pragma once

#include "wheel/unpack.h"

// False if the store under `root` has no such entry.
bool store_find(const char *root, const char *sha256, Unpacked *unpacked);
// Whether each file still has the manifest's size and time and, with `rehash`, its hash.
bool store_is_intact(const Unpacked *unpacked, bool rehash);
void store_evict(const Unpacked *unpacked);

// A new, empty place to unpack into, for the holder of `key`'s lock.
const char *store_draft(const char *root, const char *key);
// Turns the draft that `unpacked` lies in into an entry, in one step.
bool store_commit(const char *root, Unpacked *unpacked);

bool manifest_parse(Str text, Unpacked *unpacked);
