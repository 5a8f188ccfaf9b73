// A WHEEL on the command line: a path, a URL or name==version.
#pragma once

#include "wheel/wheel.h"

// `*sha256` is what its link or URL promises, or NULL.
const Wheel *open_wheel_operand(const char *operand, const char **sha256);
// What reading all of its libraries takes: "fetch 1.2 GB", or "read 1.2 GB" for a local file.
const char *libraries_cost(const Wheel *wheel);
