// What is installed on an interpreter's sys.path.
#pragma once

#include "machine/python.h"
#include "wheel/evidence.h"

typedef struct {
    const char *name; // normalised
    const Version *version;
    const char *site, *dist_info; // absolute
    bool is_own;              // in the interpreter's own site-packages, which torchpick may change
    const Metadata *metadata; // never NULL; without requirements if it cannot be read
} Package;
typedef LIST(const Package *) Packages;

typedef struct {
    const Python *python;
    Packages packages; // in the order of sys.path
    Map by_name;       // the copy that Python would import
} Environment;

// Empty for a described Python.
Environment *environment_read(const Python *python);
const Package *environment_find(const Environment *environment, const char *name);
// "torch 2.14.1"
const char *package_text(const Package *package);
bool package_is_conda(const Package *package);
Evidence *package_evidence(const Package *package);
// Adds to `names` the installed packages that it needs, at any remove, and the package itself.
void environment_closure(const Environment *environment, const Requirement *requirement,
                         Map *names);
