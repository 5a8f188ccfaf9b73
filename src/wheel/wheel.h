// A wheel: a zip with a name, one .dist-info and a permitted layout.
#pragma once

#include "packaging/tags.h"
#include "wheel/metadata.h"
#include "wheel/zip.h"

// Files to read by name: the members of a zip, or else what lies under a folder.
typedef struct {
    const Zip *zip;
    const char *folder;
} Contents;

bool contents_have(Contents contents, const char *name);
bool contents_read(Contents contents, const char *name, size_t limit, Str *content);
// Fetches those of the names that exist, side by side.
bool contents_prefetch(Contents contents, Strings names);

typedef struct {
    WheelName name;
    const Zip *zip;
    const char *dist_info;
} Wheel;

Wheel *wheel_open(Source *source, const char *file_name);
// Reads METADATA and WHEEL, and checks them against the file's name.
const Metadata *wheel_metadata(Contents contents, const char *dist_info, const WheelName *name);
bool is_interpreter_name(const char *name);
// For "x.data/scripts/tool": "scripts" and "tool". NULL for a member outside .data.
const char *wheel_data_scheme(const char *member, const char **below);

typedef struct {
    const char *name, *module, *function;
} EntryPoint;
typedef LIST(EntryPoint) EntryPoints;

// The console and GUI scripts, whose parts are safe to write into a script.
bool wheel_entry_points(Contents contents, const char *dist_info, EntryPoints *points);
