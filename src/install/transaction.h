// Swapping the old files for the new. Afterwards the caller commits the journal, or rolls it back.
#pragma once

#include "install/fetch.h"

// On failure the caller rolls back too. `modules` gets the new files and folders of site-packages.
bool transaction_swap(const Environment *environment, Packages leaving, FetchedWheels wheels,
                      Strings requested, Strings *modules);
