// All that the resolver learns of the outside world. Each call may come from any thread.
#pragma once

#include "resolver/page.h"
#include "wheel/evidence.h"

typedef struct {
    const Page *(*page)(const char *url);
    const Metadata *(*metadata)(const Link *link);
    const Evidence *(*evidence)(const Link *link);
    // Starts asking what may soon be needed. The job need never run.
    void (*speculate)(bool (*job)(void *), void *context);
} Provider;

// The cache, then the network.
extern const Provider live_provider;

// The wheel as the live provider has opened it, so that its directory is fetched only once.
const Wheel *link_open(const Link *link);
// What identifies the link's bytes in the cache, or NULL if nothing does.
const char *link_identity(const Link *link);
// Makes the next run fetch the link's page anew, since the cached one may be stale.
void link_forget_page(const Link *link);
