// The files that differ between two wheels, by their directories and RECORDs alone.
#pragma once

#include "wheel/wheel.h"

typedef struct {
    const Member *before, *after; // one is NULL for a file that was added or removed
} FileChange;
typedef LIST(FileChange) FileChanges;

// Sorted by name. The versions in the names of .dist-info and .data folders do not count.
bool changed_files(const Wheel *before, const Wheel *after, FileChanges *changes);
// The lines that one text lost, as "- …", and gained, as "+ …", in order.
Strings changed_lines(Str before, Str after);
