// The torch that an environment already has, and what must leave with it.
#pragma once

#include "resolver/plan.h"

// NULL if there is no torch. Not yet judged.
Build *installed_build(const Environment *environment);
// What kind of build it is, if it is none that torchpick would replace unasked; else NULL.
const char *foreign_kind(const Environment *environment, const Build *build);
// Sets the plan's `leaving`. Fails where a pick could not take effect, or conda owns the files.
bool find_leaving(const Order *order, Plan *plan);
