// Getting an environment to install into, and the right to change it.
#pragma once

#include "environment/environment.h"

// Makes the virtual environment if it is absent or half made, and locks it until exit.
// `*made` tells whether venv_discard() may remove it again.
bool venv_ensure(const char *folder, const char *base_interpreter, bool *made);
bool venv_is_ready(const char *folder);
// With `keep_folder`, it stays behind empty, and marked as half made.
void venv_discard(const char *folder, bool keep_folder);

// Keeps other torchpicks out until exit, and uv too if its lock file exists. Adds no file.
bool environment_lock(const Python *python);
void environment_unlock(void);
// Takes uv's lock in any case, and checks that nothing has changed since the environment was read.
bool environment_claim(const Environment *environment);
bool environment_check_writable(const Python *python, bool break_system_packages);
