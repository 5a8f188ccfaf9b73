// Something wrong with an environment, with its evidence and its fix.
#pragma once

#include "base/error.h"

typedef struct {
    const char *code;
    bool is_fault;     // as opposed to a warning
    const char *blame; // "build", "install", "driver", "shell", "busy" or "compile"
    const char *evidence, *fix;
} Finding;
typedef LIST(Finding) Findings;

// Keeps one finding of each code and evidence.
void findings_add(Findings *findings, Finding finding);
const Finding *first_fault(Findings findings);
// The first fault whose blame is among the space-separated `blames`, or NULL.
const Finding *fault_blaming(Findings findings, const char *blames);
// True if there is no fault; else the driver's, or the first, becomes the error.
bool refuse_findings(Findings findings);
