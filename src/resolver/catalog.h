// The builds that are on offer: the records' proposals, and what the sources list.
#pragma once

#include "resolver/build.h"

typedef struct {
    Builds builds;
    Error *unreachable; // why some page could not be read, or NULL
    bool any_listed;    // PyTorch's index or --find-links has some torch
} Catalog;

// Leaves the builds judged and ranked.
bool catalog_gather(const Sources *sources, const Environment *environment, const Target *target,
                    const Wants *wants, Catalog *catalog);
