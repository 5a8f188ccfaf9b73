// Launchers for entry points, and the first lines of a wheel's own scripts.
#pragma once

#include "wheel/wheel.h"

Str entry_point_script(const EntryPoint *point, const char *interpreter);
// The script with the interpreter in place of "#!python". Empty if it has no such line.
Str retarget_script(Str script, const char *interpreter);
