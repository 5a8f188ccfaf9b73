// Everything that is printed passes through here, where secrets and escape codes are removed.
#pragma once

#include "base/error.h"
#include "base/json.h"

// A line of the result, on stdout. Under --json nothing is printed, and result() is filled instead.
PRINTF_LIKE(1) void print(const char *pattern, ...);
// The same, in bold on a terminal.
PRINTF_LIKE(1) void print_answer(const char *pattern, ...);
Json *result(void);
// Prints the result so far as a line of its own, and starts another.
void emit_result(void);
// From now on, the JSON shows the home folder as ~.
void hide_home_in_result(void);
// The result is one node's line. Where srun would split it, it loses `expendable` parts, as
// shorten_line() names them.
void keep_result_whole(const char *expendable);

void print_report(Level level, const char *line);
void show_progress(uint64_t done, uint64_t total, bool finished);
// Prints the error if `ok` is false, and the JSON. Returns the exit status.
int finish_output(bool ok);
