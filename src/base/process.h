// This process, its surroundings and its children.
#pragma once

#include "base/error.h"

// NULL if it is unset or empty.
const char *variable(const char *name);
bool variable_is_set(const char *name);
bool is_truthy(const char *text);
double clock_seconds(void);
int64_t wall_seconds(void);
void sleep_seconds(double seconds);
// `usual`, unless TORCHPICK_DEADLINE says otherwise.
int deadline_seconds(int usual);
uint64_t resident_memory(void);
const char *unique_name(void);
const char *host_name(void);
// "x86_64" or "aarch64".
const char *host_architecture(void);
// The minor version of this machine's glibc.
int host_glibc(void);
// The width of the terminal on that descriptor; 0 if it is none.
int terminal_width(int descriptor);

// From now on SIGINT, SIGTERM and SIGHUP only make keep_going() fail.
void defer_interruptions(void);
bool keep_going(void);
// Ends the process by the deferred signal, if one came.
void obey_interruption(void);

typedef struct {
    Strings arguments;
    Strings variables; // NAME=value to set, or NAME to unset
    int seconds;       // 0 for no deadline
    enum { CAPTURE_OUTPUT, SHARE_OUTPUT, OUTPUT_TO_STDERR } output;
} Command;

typedef struct {
    int status; // 128 + the signal's number, if one ended it
    int signal;
    bool timed_out;
    Str out, err;
} Outcome;

// The program's path, or NULL.
const char *find_program(const char *name);
// Fails only if the program cannot start, or this process is interrupted.
bool run_command(Command command, Outcome *outcome);
// Runs `job` in a copy of this process, and captures what it passes to child_reply().
bool run_isolated(void (*job)(void *), void *context, int seconds, Outcome *outcome);
PRINTF_LIKE(1) void child_reply(const char *pattern, ...);
// Its last lines on stderr, or how it ended.
const char *describe_outcome(const Outcome *outcome);

typedef void (*Function)(void);
void *load_library(const char *name);
const char *load_error(void);
Function library_function(void *library, const char *name);
const char *library_path(void *library);
