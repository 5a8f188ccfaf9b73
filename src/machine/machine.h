// One machine: detected here, or read from a line that `detect --json` wrote.
#pragma once

#include "base/json.h"
#include "machine/driver.h"

typedef struct {
    const char *hostname, *platform;
    const char *python; // "3.12", or ""
    int glibc;          // 0 where there is none
    bool musl;
    Driver driver;
    const char *libcuda; // or ""
    Gpus gpus;
    const char *unknown; // why "no GPU" may not be the truth, or NULL
    Strings notes;
} Machine;
typedef LIST(Machine) Machines;

const char *host_platform(void);
bool is_platform_name(const char *name);

// Fails with STATUS_DRIVER where the driver is broken. `driver_absent` is then set if the cause is
// only that no real driver is installed.
bool machine_detect(Machine *machine, bool *driver_absent);

Json *machine_json(const Machine *machine);
// Any number of machines, each a JSON object. `file` is for messages.
bool machines_parse(Str text, const char *file, Machines *machines);
