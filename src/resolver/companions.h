// Which torchvision and torchaudio go with a torch build.
#pragma once

#include "resolver/build.h"

// By the records. With `trust_index`, only a pairing that they rule out counts against it.
bool companion_may_exist(const Build *build, const Requirement *spec, bool trust_index);
// The newest recorded version that the spec allows, or NULL.
const char *recorded_companion(const Build *build, const Requirement *spec);
// False where the records say that this version is for another torch.
bool companion_version_suits(const Build *build, const char *name, const Version *version);
// Why a companion that was built for `backend` cannot be used with the build; or NULL.
const char *companion_mismatch(const Build *build, const char *name, const Version *version,
                               const char *backend);
