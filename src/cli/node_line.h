// The JSON lines of `detect` and `probe`, which a cluster's nodes print into one file.
#pragma once

#include "base/json.h"

// srun forwards 1,024 bytes at a time, so it mixes longer lines with those of other nodes.
#define NODE_LINE_BYTES 1000

// Whether srun joins this process's standard output with other tasks', or labels it.
bool srun_joins_output(void);
// Leaves out the `expendable` parts, in order, until `is_short`; as a last resort, clips texts.
// "a.b" is the key b in the object a, or in each item of the list a. "a[]" is that list's repeats.
void shorten_line(Json *line, Strings expendable, bool (*is_short)(const Json *));
