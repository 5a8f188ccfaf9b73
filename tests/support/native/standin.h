// What the stand-in libcuda and NVML share: their settings, read from the environment.
#pragma once

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline const char *setting(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

static inline const char *driver_version(void)
{
    return setting("STANDIN_DRIVER", "580.95.05");
}

// What follows "call=" in STANDIN_FAULT, or "".
static inline const char *fault_of(const char *call)
{
    size_t length = strlen(call);
    for (const char *at = setting("STANDIN_FAULT", ""); *at; at += strcspn(at, ";")) {
        at += *at == ';';
        if (strncmp(at, call, length) == 0 && at[length] == '=')
            return at + length + 1;
    }
    return "";
}

static inline int apply_fault(const char *call)
{
    const char *action = fault_of(call);
    if (strncmp(action, "hang", 4) == 0)
        sleep(600);
    if (strncmp(action, "crash", 5) == 0) {
        // A sanitizer's handler would report this as torchpick's own crash.
        (void)signal(SIGSEGV, SIG_DFL);
        (void)raise(SIGSEGV);
    }
    return (int)strtol(action, NULL, 10);
}

#define RETURN_IF_FAULT()                 \
    do {                                  \
        int code = apply_fault(__func__); \
        if (code)                         \
            return code;                  \
    } while (0)
