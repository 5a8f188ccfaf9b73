// Building the new files in the work folder, out of the environment's sight.
#pragma once

#include "install/layout.h"

bool stage_files(const Python *python, const Layout *layout);
