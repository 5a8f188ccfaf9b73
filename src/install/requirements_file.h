// requirements.txt, with the files that it includes, read into one flat list.
#pragma once

#include "environment/dependents.h"

typedef struct {
    Requirements specs; // the lines that name a package and hold for this Python
    Limits constraints;
    Map hashes;      // a package's name to its space-separated SHA-256s
    bool has_others; // lines that only pip or uv can install

    const char *index_url, *torch_index;
    Strings find_links;
    bool no_index;

    // The same, as plain UTF-8 for pip or uv.
    Strings lines, constraint_lines;
} RequirementsFiles;

bool requirements_read(const char *path, bool constrains, const Python *python,
                       RequirementsFiles *files);
// A file's text, which may include no other file.
bool requirements_parse(Str text, const char *path, const Python *python, RequirementsFiles *files);
// One requirement as it would stand on a line. `from` is for messages.
bool requirements_add(const char *line, const char *from, const Python *python,
                      RequirementsFiles *files);
