// Where each file of each wheel goes, with the scripts and bookkeeping that installing adds.
#pragma once

#include "environment/owners.h"
#include "install/fetch.h"

typedef struct {
    const char *target; // absolute
    const char *hash;
    uint64_t size;
    const Fetched *wheel;
    const char *member; // the file to link; NULL to write `content`
    Str content;
    bool executable;
    bool is_repeat; // an earlier wheel places the same bytes there
} Placement;

typedef struct {
    LIST(Placement) placements;
    Map by_target;
} Layout;

// `requested` names the packages that the user asked for.
bool layout_make(const Python *python, FetchedWheels wheels, Strings requested,
                 PathResolver *resolver, Layout *layout);
