// Steering pip and uv: an index of the builds that fit, and constraints that shut out the rest.
#pragma once

#include "resolver/plan.h"

typedef struct {
    const char *folder;              // private; the caller removes it
    const char *index, *constraints; // file:// URLs
    Strings variables;               // NAME=value, for the command
    Strings shut_out;                // why the versions that are missing from the index do not fit
} Steering;

// `named_index` is the general index, unless it is pip's own default. What `kept` has of torch's
// family stays allowed.
bool steering_make(const Plan *plan, const Sources *sources, const char *named_index,
                   const Environment *kept, Steering *steering);
