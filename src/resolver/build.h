// A build is a torch version and a backend, on the target's platform. Whether it fits, and how
// it ranks, are decided here without any I/O.
#pragma once

#include "environment/dependents.h"
#include "machine/target.h"
#include "resolver/sources.h"

// In the order in which a refusal would rather name them.
typedef enum {
    REASON_KERNELS,
    REASON_CUDNN,
    REASON_DRIVER,
    REASON_MUSL,
    REASON_GLIBC,
    REASON_PYTHON,
    REASON_COMPANION,
    REASON_SDIST,
    REASON_DEPENDENT,
    REASON_DEPENDENCIES,
    REASON_YANKED,
    REASON_BACKEND,
    REASON_PIN,
    REASON_ABSENT,
    REASON_UNREACHABLE,
    REASON_OUTRANKED,
} ReasonCode;

typedef struct {
    ReasonCode code;
    const char *text;
    const char *need; // what the target would have to offer: "driver 580 or newer"; or NULL
} Reason;
typedef LIST(Reason) Reasons;

typedef struct {
    const Version *version; // without a label
    const char *backend;    // "" until a stand-in's evidence is read
    int cuda;
    Kernels kernels;
    const char *kernels_from; // a file of the wheel, or NULL if they are the records'
    const char *cudnn;
    int cudnn_max;
    const BuildRecord *record; // NULL if the records lack it
    bool is_default;

    Origin origin;
    const char *folder; // where it was found
    const Link *link;
    bool examined;
    Reasons findings; // from the index and the wheels; judge() keeps them

    // Set by judge().
    Reasons reasons;
    Strings defects;
    bool is_preferred, toolkit_is_met;
} Build;
typedef LIST(Build *) Builds;

// What is asked of the build, beyond running on the target.
typedef struct {
    Requirements specs; // for torch and its companions, and any other that must come with them
    Limits limits;
    Extensions extensions;
    const Version *installed; // the torch that the extensions were built for
    bool prefer_installed;
    bool trust_index; // over the records, on which companions exist
} Wants;

const char *reason_code_name(ReasonCode code);
bool has_reason(const Build *build, ReasonCode code);
void add_finding(Build *build, ReasonCode code, const char *text);
// "2.14.1+cu126"
const char *build_text(const Build *build);

Build *build_new(const Version *version, const char *backend, const char *platform);
// Every build of the records that the kind of target could take.
Builds recorded_builds(const Target *target);
bool target_takes_backend(const Target *target, const char *backend);
void build_apply_evidence(Build *build, const Evidence *evidence, const char *platform);

// Whether the specifier allows the build, under its label or without one.
bool build_satisfies(const Build *build, Specifier specifier);
// The oldest driver that runs it on the target's GPUs; NULL if the records do not know.
const char *driver_needed(const Build *build, const Target *target);
// Adds the reasons and defects that come from its kernels, its cuDNN and the driver.
void judge_cuda(Build *build, const Target *target);
void judge(Build *build, const Target *target, const Wants *wants);
// Judges them all, and sorts them from best to worst, fitting or not.
void judge_all(Builds builds, const Target *target, const Wants *wants);
Build *first_fitting(Builds builds);
// The best that would fit another target or other wants; `builds` are left as they are.
Build *best_if(Builds builds, const Target *target, const Wants *wants);
// Why a build that fits lost to `choice`.
const char *outranked_text(const Build *build, const Build *choice);
