// The Python that a plan is for: a real interpreter, or one described for another machine.
#pragma once

#include "packaging/tags.h"

// Every musl that runs a current Python is 1.2.
#define MUSL_MINOR 2

typedef struct {
    Abi abi;
    const Version *version;
    Map markers;

    // The rest is set only for a real interpreter. Its folders have their links resolved.
    const char *executable, *prefix;
    const char *purelib, *platlib, *scripts, *data, *include, *stdlib;
    Strings sys_path;
    bool is_venv;
} Python;

// Where an interpreter's answers are kept between runs.
typedef struct {
    bool (*recall)(const char *kind, const char *key, Str *note);
    void (*remember)(const char *kind, const char *key, Str note);
} Notebook;

// `named` is a path, a program or an environment's folder; NULL means the active environment.
const char *python_locate(const char *named);
Python *python_query(const char *executable, Notebook notebook);
// "3.12", "3.12.4" or "3.13t". `glibc` is a minor version.
Python *python_described(const char *version, const char *platform, int glibc);
// pip's built-in index, or NULL. `python` may be a described one.
const char *python_default_index(const Python *python, Notebook notebook);
