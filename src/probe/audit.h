// What can be found wrong with an environment without importing torch.
#pragma once

#include "environment/environment.h"
#include "machine/target.h"
#include "probe/finding.h"

typedef struct {
    Findings findings;
    Strings damaged; // the packages that a repair must install again
} Audit;

// With `hash_files`, every file of torch and of what it needs is read.
Audit audit_environment(const Environment *environment, const Target *target, bool hash_files,
                        const char *install_command);

// Its parts that have files of their own.
void audit_files(const Environment *environment, bool hash_files, const char *repair, Audit *audit);
void audit_compile(const Environment *environment, const Target *target,
                   const char *install_command, Findings *findings);
