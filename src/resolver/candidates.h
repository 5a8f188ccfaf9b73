// The versions of a package that could go with a torch build, in the order to try them.
#pragma once

#include "resolver/build.h"

typedef struct {
    const char *name;
    const Version *version;
    const Link *link;         // NULL if the installed package stays
    const Package *installed; // the one that stays
    const Metadata *metadata;
} Pick;
typedef LIST(Pick) Picks;

typedef struct {
    const Sources *sources;
    const Environment *environment;
    const Build *build;
    Pick torch;
    Requirements specs;
    Limits limits;
    Strings upgraded;    // the newest is tried before the installed one
    Strings reinstalled; // the installed one cannot stay, but its version is tried first
} Problem;

// A package is looked for in one stage after another, until a candidate works.
typedef enum { STAGE_INSTALLED, STAGE_PREFERRED, STAGE_FOLDER, STAGES } Stage;

typedef struct {
    Picks picks;
    bool any_listed; // some version is allowed, though perhaps not for this Python or platform
} Candidates;

// `specifier` holds every clause known so far. Metadata is left unread.
bool find_candidates(const Problem *problem, const char *name, Specifier specifier, Stage stage,
                     Candidates *found);
// Reads the metadata. Sets `*unusable` to why the pick cannot go with this Python or build, or
// NULL.
bool examine_candidate(const Problem *problem, Pick *pick, const char **unusable);
// What the package needs here under `extra`, or "" for none, with what its metadata forgot.
Requirements requirements_of(const Pick *pick, const Python *python, const char *extra);
// Starts fetching, in the background, what the requirements will probably lead to.
void speculate_requirements(const Problem *problem, Requirements requirements);
