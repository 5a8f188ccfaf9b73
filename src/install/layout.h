// Where each file of each wheel goes, with the scripts and bookkeeping that installing adds.
#pragma once

#include "environment/owners.h"
#include "install/fetch.h"

typedef struct {
    const char *target; // absolute
    const char *hash;
    uint64_t size;
    const Fetched *wheel;
    const char *member; // the file to link; NULL to write placement_content()
    Str content;
    uint32_t records; // for a RECORD, how many of the placements before it it lists
    bool executable;
    bool is_repeat; // an earlier wheel places the same bytes there
} Placement;

typedef struct {
    LIST(Placement) placements;
} Layout;

// `requested` names the packages that the user asked for.
bool layout_make(const Python *python, FetchedWheels wheels, Strings requested,
                 PathResolver *resolver, Layout *layout);
// A RECORD is composed only when asked for, since a large one takes megabytes.
Str placement_content(const Placement *placement, const Python *python);
