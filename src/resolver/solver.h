// The dependency closure of one torch build.
#pragma once

#include "resolver/candidates.h"

typedef struct {
    Picks picks; // torch first
    // Where there is no solution: the package that could not be had, and why.
    const char *blocker, *explanation;
    bool blocker_is_missing; // no index lists it, as opposed to a conflict
} Solution;

// Fails only on errors; an unsolvable problem sets `blocker`.
bool solve(const Problem *problem, Solution *solution);
