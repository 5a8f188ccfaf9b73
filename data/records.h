// The tables that scripts/compile_records.py makes from the .tsv files beside this header.
// A capability is 10 * major + minor (86, 120); a CUDA version is 100 * major + minor (1302).
// No string is NULL: what is unknown or does not apply is "" or 0.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define RECORD_TABLE(type, name)      \
    extern const struct type##Table { \
        const type *items;            \
        size_t count;                 \
    } name

extern const char records_date[];

// One torch version in one backend's folder for one platform. Newest torch first.
typedef struct {
    const char *torch;    // "2.14.1"
    const char *backend;  // "cpu", "cu126", "rocm7.2", "xpu"
    const char *platform; // "linux-x86_64", "linux-aarch64", "windows-x86_64", "macos-arm64"
    const char *kernels;  // "sm_75 sm_80 compute_120"; CUDA builds only
    const char *cudnn;    // "9.10.2.21"
    int python_min;       // minor versions of Python 3
    int python_max;
    int glibc;             // least minor version of glibc 2
    bool is_default;       // the release's default on the general index
    bool on_general_index; // the general index's wheel for this platform is this build
    bool needs_sdist;      // it requires a package that has no wheel
    const char *source;
} BuildRecord;
RECORD_TABLE(BuildRecord, build_records);

// A companion version that works with a torch version. Newest companion first within a torch.
typedef struct {
    const char *torch;
    const char *name; // "torchvision", "torchaudio"
    const char *version;
    const char *absent_from; // backends of that torch whose folder lacks it, space-separated
    bool same_cuda_minor;    // it refuses a torch of another CUDA minor version
    const char *source;
} CompanionRecord;
RECORD_TABLE(CompanionRecord, companion_records);

// What a package's metadata forgot.
typedef struct {
    const char *name;        // "torch"
    const char *versions;    // "<2.3"
    const char *requirement; // "numpy<2"
    const char *source;
} ForgottenRecord;
RECORD_TABLE(ForgottenRecord, forgotten_records);

// A package that another usually needs on Linux. Only a hint: its page is fetched early.
typedef struct {
    const char *name;
    const char *needed_by;
    const char *cuda_majors; // space-separated; 0 stands for the builds without CUDA
    const char *source;
} UsualRecord;
RECORD_TABLE(UsualRecord, usual_records);

// The least driver for any toolkit of a CUDA major version. Oldest first.
typedef struct {
    int major;
    const char *linux_driver;
    const char *windows_driver;
    const char *source;
} FamilyRecord;
RECORD_TABLE(FamilyRecord, family_records);

// The driver that came with a toolkit; only its branch where no more is known. Oldest first.
typedef struct {
    int cuda;
    const char *linux_driver;
    const char *windows_driver;
    const char *source;
} ToolkitRecord;
RECORD_TABLE(ToolkitRecord, toolkit_records);

// Each row holds from its version up to the next row's. Oldest first.
typedef struct {
    const char *from; // "9.11"
    int min_capability;
    int max_capability;
    const char *source;
} CudnnRecord;
RECORD_TABLE(CudnnRecord, cudnn_records);

// Lowest first.
typedef struct {
    int capability;
    const char *generation;
    int first_cuda;   // the first toolkit whose run-time compiler knows it
    int first_branch; // the first driver branch that drives it, where that is above a family floor
    int last_branch;
    bool jetson;
    const char *platforms; // where such GPUs are sold, space-separated; "" if nowhere
    const char *source;
} CapabilityRecord;
RECORD_TABLE(CapabilityRecord, capability_records);

typedef struct {
    const char *name; // "GeForce GTX 1060"
    int capability;
    const char *pci_ids; // four lower-case hex digits each, space-separated
    const char *source;
} GpuRecord;
RECORD_TABLE(GpuRecord, gpu_records);

typedef struct {
    int first;
    int last;
    int capability; // 20 for Fermi and older
    const char *source;
} PciRangeRecord;
RECORD_TABLE(PciRangeRecord, pci_range_records);

// `cause` and `fix` are lower-case clauses with no full stop.
typedef struct {
    int code;
    const char *name; // "CUDA_ERROR_STUB_LIBRARY"
    const char *cause;
    const char *fix;
    const char *source;
} DriverErrorRecord;
RECORD_TABLE(DriverErrorRecord, driver_error_records);

// An error line of torch or its libraries. The first row that matches wins.
typedef struct {
    const char *signature; // a substring, with single spaces
    const char *code;      // a stable name for the kind of failure: "no-kernels"
    const char *blame;     // "build", "install", "driver", "shell", "busy" or "compile"
    const char *cause;
    const char *fix;
    const char *source;
} SignatureRecord;
RECORD_TABLE(SignatureRecord, signature_records);
