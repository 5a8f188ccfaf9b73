// What a few small files of a wheel, or of an installed package, say about the build.
#pragma once

#include "base/json.h"
#include "machine/kernels.h"
#include "wheel/wheel.h"

// A text that is unknown is "".
typedef struct {
    const char *version; // from version.py, which keeps the label that a file name may lack
    const char *backend; // "cu130", "rocm7.2", "xpu" or "cpu"
    int cuda;
    const char *kernels;
    const char *kernels_from; // the file that lists them
    const char *cudnn;
    int cudnn_max;
} Evidence;

bool is_companion(const char *name);
// 1302 for "cu132"; 0 for any other kind of backend.
int backend_cuda(const char *backend);
bool is_backend_name(const char *name);

// `name` is the package: torch, a companion or cuDNN.
Evidence *evidence_read(Contents contents, const char *name);
Json *evidence_json(const Evidence *evidence);
Evidence *evidence_from_json(const Json *json);
