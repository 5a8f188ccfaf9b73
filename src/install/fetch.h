// Getting a plan's wheels, checked and unpacked, from the cache or from their links.
#pragma once

#include "resolver/plan.h"
#include "wheel/unpack.h"

typedef struct {
    const Pick *pick;
    Unpacked unpacked;
    const Wheel *wheel; // NULL if it came from the cache
} Fetched;
typedef LIST(Fetched) FetchedWheels;

typedef struct {
    const char *store;    // where to unpack; NULL to keep no files
    const char *archives; // a folder that is to get the wheel files themselves, or NULL
    bool rehash;          // read every byte of a cache entry before trusting it
    void (*progress)(uint64_t done, uint64_t total, bool finished);
} FetchOptions;

// One for each pick that has a link. Fails with CAUSE_FULL_DISK before filling the store's disk.
bool fetch_wheels(Picks picks, FetchOptions options, FetchedWheels *wheels);
