#include "probe/driver_kernel.h"

#include "embedded.h"
#include "machine/cuda_api.h"

#define THREADS 32
#define SEED 20270
#define KERNEL_SECONDS 60

enum { OUT_OF_MEMORY = 2, DEVICE_UNAVAILABLE = 46, JIT_NOT_FOUND = 221, JIT_DISABLED = 223 };

static bool load_kernel(int index, void **kernel)
{
    int device;
    void *context, *module;
    return cuda_load() && CUDA_CALL("cuInit", (unsigned), 0) &&
           CUDA_CALL("cuDeviceGet", (int *, int), &device, index) &&
           CUDA_CALL("cuDevicePrimaryCtxRetain", (void **, int), &context, device) &&
           CUDA_CALL("cuCtxSetCurrent", (void *), context) &&
           CUDA_CALL("cuModuleLoadData", (void **, const void *), &module, embedded_check) &&
           CUDA_CALL("cuModuleGetFunction", (void **, void *, const char *), kernel, module,
                     "torchpick_check");
}

static void launch(void *context)
{
    void *kernel;
    unsigned long long memory;
    uint32_t seed = SEED, results[THREADS] = {0};
    void *parameters[] = {&memory, &seed};
    if (!load_kernel(((const Gpu *)context)->index, &kernel) ||
        !CUDA_CALL("cuMemAlloc_v2", (unsigned long long *, size_t), &memory, sizeof results) ||
        !CUDA_CALL("cuLaunchKernel",
                   (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                    void *, void **, void **),
                   kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, parameters, NULL) ||
        !cuda_announce("cuCtxSynchronize") ||
        !cuda_check(((int (*)(void))cuda_function("cuCtxSynchronize"))()) ||
        !CUDA_CALL("cuMemcpyDtoH_v2", (void *, unsigned long long, size_t), results, memory,
                   sizeof results))
        return;
    for (uint32_t i = 0; i < THREADS; i++)
        if (results[i] != SEED + i * i)
            child_reply("wrong");
    child_reply("done");
}

static KernelRun judge_run(Outcome outcome)
{
    int code = 0;
    const char *failure = cuda_failure(&outcome, &code);
    if (code == OUT_OF_MEMORY)
        return (KernelRun){KERNEL_GPU_FULL, "it has too little free memory for a CUDA context"};
    if (code == DEVICE_UNAVAILABLE)
        return (KernelRun){KERNEL_GPU_BUSY, "another process has it to itself"};
    if (code == JIT_NOT_FOUND || code == JIT_DISABLED)
        return (KernelRun){KERNEL_NO_JIT, "the driver's PTX compiler is missing or switched off"};
    if (failure)
        return (KernelRun){KERNEL_FAILED, failure};
    if (take_past(&outcome.out, "\nwrong\n"))
        return (KernelRun){KERNEL_FAILED, "it gave a wrong result. Look for Xid lines in dmesg: "
                                          "the GPU or its driver is faulty"};
    return (KernelRun){KERNEL_PASSED, ""};
}

bool run_driver_kernel(const Gpu *gpu, KernelRun *run)
{
    Outcome outcome;
    if (!run_isolated(launch, (void *)gpu, deadline_seconds(KERNEL_SECONDS), &outcome))
        return false;
    *run = judge_run(outcome);
    return true;
}
