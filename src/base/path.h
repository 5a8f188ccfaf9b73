// Paths as text. Only the last two functions ask the system.
#pragma once

#include "base/text.h"

// `name` alone if it is absolute.
const char *path_join(const char *folder, const char *name);
const char *path_name(const char *path);
const char *path_parent(const char *path);
// Without `.`, `..` and doubled slashes.
const char *path_clean(const char *path);
bool path_is_inside(const char *path, const char *folder);
bool path_share_folder(const char *left, const char *right);
// Both are clean and absolute.
const char *path_relative(const char *path, const char *folder);
const char *path_absolute(const char *path);
// With the symbolic links of the part that exists followed.
const char *path_real(const char *path);
