// Packages that pip or uv installed after a swap was killed, which its rollback must not harm.
#pragma once

#include "install/journal.h"

// The paths to leave as they are: the newcomers' files, and those of the old packages that they
// stand in for. `since` is when the journal was written.
Map newcomer_paths(const Python *python, const Journal *journal, int64_t since);
