// The plan: which build, which wheels, and what leaves. Making it changes nothing.
#pragma once

#include "resolver/solver.h"

typedef struct {
    const Target *target;
    const Environment *environment;
    const Sources *sources; // NULL to choose by the records alone
    Requirements specs;
    Limits constraints;
    bool upgrade, replace;
    bool repair;
    Strings damaged; // installed packages that cannot stay as they are
} Order;

typedef struct {
    Target target; // after --or-cpu
    Wants wants;
    Builds builds; // ranked, each with its reasons
    Build *choice;
    Build *installed; // the torch that is there, judged; or NULL
    Picks picks;      // torch first; empty if only the records were asked
    Packages leaving; // those that the picks replace, and those that nothing needs any more
    Strings notes, warnings;
    Strings rival_notes; // those of the notes that only repeat why a better build lost
} Plan;

// On failure the plan still holds the builds, with the reasons why each lost.
bool plan_make(const Order *order, Plan *plan);
bool plan_changes_anything(const Plan *plan);
// The best build after the chosen one, or NULL.
const Build *plan_runner_up(const Plan *plan);
