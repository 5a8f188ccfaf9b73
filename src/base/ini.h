// The INI dialect of pip.conf and entry_points.txt.
#pragma once

#include "base/text.h"

typedef struct {
    const char *section, *key, *value;
} IniEntry;
typedef LIST(IniEntry) IniEntries;

// A key ends at any of `separators`. With `continued`, a deeper-indented line extends a value.
IniEntries ini_parse(Str text, const char *separators, bool continued);
