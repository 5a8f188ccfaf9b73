// A function that fails returns false or NULL, and leaves the cause in its thread's Error.
#pragma once

#include "base/text.h"

// The values are the process's exit statuses.
typedef enum {
    STATUS_DONE,
    STATUS_OTHER,
    STATUS_USAGE,
    STATUS_NO_FIT,
    STATUS_NETWORK,
    STATUS_REFUSED,
    STATUS_UNHEALTHY,
    STATUS_DRIVER,
} Status;

typedef struct {
    Status status;
    // What a caller could do about it.
    enum { CAUSE_OTHER, CAUSE_FULL_DISK, CAUSE_BAD_RANGES } cause;
    char message[3000];
} Error;

Error *last_error(void);
PRINTF_LIKE(2) void set_error(Status status, const char *pattern, ...);
// Adds the text of errno.
PRINTF_LIKE(1) void set_system_error(const char *pattern, ...);
// Puts "text: " before the present message.
PRINTF_LIKE(1) void set_error_context(const char *pattern, ...);

// Macros, so that a static analyser sees the false.
#define fail(...) (set_error(__VA_ARGS__), false)
#define fail_system(...) (set_system_error(__VA_ARGS__), false)
#define fail_within(...) (set_error_context(__VA_ARGS__), false)
#define fail_with(error) (*last_error() = (error), false)

typedef enum { LEVEL_WARNING, LEVEL_NOTE, LEVEL_DETAIL } Level;

// Hands a line to whoever prints. Safe from any thread.
PRINTF_LIKE(2) void report(Level level, const char *pattern, ...);
void set_reporter(void (*reporter)(Level level, const char *line));
