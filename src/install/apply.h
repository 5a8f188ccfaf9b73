// Carrying out a plan: fetch, prove, swap, probe, and then commit or go back.
#pragma once

#include "install/fetch.h"
#include "probe/probe.h"

typedef struct {
    Strings requested; // the packages that the user named
    Map hashes;        // a package's name to the space-separated SHA-256s that its wheel may have
    bool break_system_packages, rehash, compile;
    const ProbeOptions *probe; // NULL for no probe
    void (*progress)(uint64_t done, uint64_t total, bool finished);
} ApplyOptions;

typedef struct {
    bool changed; // the environment is the new one
    Probe *probe; // NULL if none ran
} Applied;

bool plan_apply(const Plan *plan, const Environment *environment, ApplyOptions options,
                Applied *applied);
