// The settings that pip and uv users already have: variables and pip.conf.
#pragma once

#include "base/error.h"

// `prefix` is the target environment's, which may hold a pip.conf of its own; it may be NULL.
void settings_load(const char *prefix, bool is_download);
// The first of the space-separated `variables` that is set, else pip.conf's `keys`, else NULL.
const char *setting(const char *variables, const char *keys);
// Sets up proxies, trust, logins and patience.
bool settings_apply_to_network(void);
void settings_warn_of_ignored(void);
