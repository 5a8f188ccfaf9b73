#include "base/error.h"

#include <errno.h>
#include <stdio.h>

static _Thread_local Error current;
static void (*current_reporter)(Level, const char *);

Error *last_error(void)
{
    return &current;
}

static void set_message(const char *pattern, va_list arguments, const char *cause)
{
    const char *text = format_list(pattern, arguments);
    text = cause ? format("%s: %s", text, cause) : text;
    (void)snprintf(current.message, sizeof current.message, "%s", text);
}

void set_error(Status status, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    set_message(pattern, arguments, NULL);
    va_end(arguments);
    current.status = status;
    current.cause = CAUSE_OTHER;
}

void set_system_error(const char *pattern, ...)
{
    current.status = STATUS_OTHER;
    int code = errno;
    current.cause = code == ENOSPC || code == EDQUOT ? CAUSE_FULL_DISK : CAUSE_OTHER;
    va_list arguments;
    va_start(arguments, pattern);
    set_message(pattern, arguments, strerror(code));
    va_end(arguments);
}

void set_error_context(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    set_message(pattern, arguments, current.message);
    va_end(arguments);
}

void report(Level level, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    if (current_reporter)
        current_reporter(level, format_list(pattern, arguments));
    va_end(arguments);
}

void set_reporter(void (*reporter)(Level level, const char *line))
{
    current_reporter = reporter;
}
