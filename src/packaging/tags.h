// Wheel file names, and which of their tags an interpreter takes (PEP 425, 600).
#pragma once

#include "packaging/requirement.h"

typedef struct {
    const char *file;
    const char *name; // normalised
    const Version *version;
    uint64_t build;
    const char *build_suffix;
    const char *pythons, *abis, *platforms; // each a dotted set
} WheelName;

bool wheel_name_parse(const char *file, WheelName *wheel);
// "cp312-cp312-win_amd64"
const char *wheel_tags_text(const WheelName *wheel);

// A CPython on a platform.
typedef struct {
    int minor;
    bool free_threaded;
    const char *platform; // "linux-x86_64"
    int glibc;            // its minor version; 0 where there is no glibc
    int musl;             // its minor version; 0 where there is no musl
} Abi;

// "3.13t"
const char *abi_python_text(const Abi *abi);
// Lower is better; negative if the interpreter cannot use the wheel.
int wheel_rank(const WheelName *wheel, const Abi *abi);
// The two halves of that judgement.
int python_rank(const WheelName *wheel, const Abi *abi, bool any_platform);
int platform_rank(const char *tag, const Abi *abi);
