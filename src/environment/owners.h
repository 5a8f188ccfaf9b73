// Which installed packages own each path, by their RECORDs, which are not trusted.
#pragma once

#include "environment/environment.h"

typedef struct OwnedFile {
    const char *path; // absolute, with the links of its folders resolved
    const char *hash; // or ""
    int64_t size;     // or negative
    const Package *owner;
    struct OwnedFile *next_claim; // another package's, to the same path
} OwnedFile;
typedef LIST(OwnedFile) OwnedFiles;

// Resolves paths, and remembers the folders that it has met. Zero is a new one.
typedef struct {
    Map real_folders;
} PathResolver;
const char *resolve_path(PathResolver *resolver, const char *path);

// Inside the environment's folders, and neither the interpreter nor its configuration.
bool is_changeable(const Python *python, const char *path);
// False if it has no RECORD.
bool package_files(const Package *package, PathResolver *resolver, OwnedFiles *files);
// Links each file to the earlier claims on its path.
void claims_add(Map *claims, OwnedFiles files);
