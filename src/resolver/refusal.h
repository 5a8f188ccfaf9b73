// Why no build is chosen, and the smallest change that would work. Each sets the error.
#pragma once

#include "resolver/plan.h"

void refuse_no_fit(const Plan *plan);
void refuse_unknown_target(const Plan *plan);
