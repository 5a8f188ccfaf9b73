// Records propose, wheels decide: the search for the best build that stands up to its own wheels.
#pragma once

#include "resolver/plan.h"

// Sets the plan's builds and, if one fits, its choice and picks. Fails on errors only.
bool choose_build(const Order *order, Plan *plan);
// Solves around `torch`, and judges the build anew by its cuDNN. Adds a finding if that fails.
bool complete_build(const Order *order, Plan *plan, Build *build, Pick torch);
