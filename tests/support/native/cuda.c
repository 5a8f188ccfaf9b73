// A stand-in libcuda.so.1 for the GPUs in STANDIN_GPUS ("name:6.1;name:9.0").
#include "standin.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    INVALID_VALUE = 1,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_PTX = 218,
    NOT_FOUND = 500,
};
enum { MAX_GPUS = 64, THREADS = 32, FIRST_UUID_BYTE = 0xa0 };

typedef struct {
    char name[128];
    int major, minor, slot;
} Gpu;

static Gpu gpus[MAX_GPUS], *visible[MAX_GPUS], *current;
static int gpu_count, visible_count;
static bool initialized;
static uint32_t memory[1024];

#define CHECK_DEVICE(device)                           \
    do {                                               \
        RETURN_IF_FAULT();                             \
        if (!initialized)                              \
            return NOT_INITIALIZED;                    \
        if ((device) < 0 || (device) >= visible_count) \
            return INVALID_DEVICE;                     \
    } while (0)

#define CHECK_CONTEXT()             \
    do {                            \
        RETURN_IF_FAULT();          \
        if (!current)               \
            return INVALID_CONTEXT; \
    } while (0)

static void read_gpus(void)
{
    const char *at = setting("STANDIN_GPUS", "");
    for (gpu_count = 0; gpu_count < MAX_GPUS; gpu_count++) {
        Gpu *gpu = &gpus[gpu_count];
        char *end = strchr(at, ':');
        if (!end)
            return;
        (void)snprintf(gpu->name, sizeof gpu->name, "%.*s", (int)(end - at), at);
        gpu->major = (int)strtol(end + 1, &end, 10);
        gpu->minor = (int)strtol(end + (*end == '.'), &end, 10);
        gpu->slot = gpu_count;
        at = end + (*end == ';');
    }
}

static bool is_named_by(const Gpu *gpu, const char *word, size_t length)
{
    char text[48] = "GPU-", *end = text + 4;
    for (int i = 0; i < 16; i++) {
        bool dash = i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, "%s%02x", dash ? "-" : "", (uint8_t)(FIRST_UUID_BYTE + gpu->slot));
    }
    if (length >= 4 && strncmp(text, word, length) == 0)
        return true;
    return (size_t)sprintf(text, "%d", gpu->slot) == length && strncmp(text, word, length) == 0;
}

// As in the real driver, the list ends at the first entry that names no single GPU.
static void apply_mask(const char *mask)
{
    while (visible_count < MAX_GPUS) {
        size_t length = strcspn(mask, ",");
        int matches = 0;
        for (int i = 0; i < gpu_count; i++) {
            if (is_named_by(&gpus[i], mask, length)) {
                visible[visible_count] = &gpus[i];
                matches++;
            }
        }
        if (matches != 1)
            return;
        visible_count++;
        mask += length + (mask[length] == ',');
    }
}

int cuDriverGetVersion(int *version)
{
    static const int branches[][2] = {
        {620, 13050}, {615, 13040}, {610, 13030}, {595, 13020}, {590, 13010}, {580, 13000},
        {575, 12090}, {570, 12080}, {560, 12060}, {555, 12050}, {550, 12040}, {545, 12030},
        {535, 12020}, {530, 12010}, {525, 12000}, {520, 11080}, {515, 11070}, {510, 11060},
        {495, 11050}, {470, 11040}, {465, 11030}, {460, 11020}, {455, 11010}, {450, 11000},
    };
    RETURN_IF_FAULT();
    *version = 10020;
    for (size_t i = sizeof branches / sizeof *branches; i-- > 0;) {
        if ((int)strtol(driver_version(), NULL, 10) >= branches[i][0])
            *version = branches[i][1];
    }
    char *end;
    long major = strtol(setting("STANDIN_CUDA", ""), &end, 10);
    if (major)
        *version = (int)(*end == '.' ? 1000 * major + 10 * strtol(end + 1, NULL, 10) : major);
    return 0;
}

int cuInit(unsigned flags)
{
    RETURN_IF_FAULT();
    read_gpus();
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    visible_count = 0;
    if (mask)
        apply_mask(mask);
    for (; !mask && visible_count < gpu_count; visible_count++)
        visible[visible_count] = &gpus[visible_count];
    initialized = visible_count > 0;
    return flags ? INVALID_VALUE : initialized ? 0 : NO_DEVICE;
}

int cuDeviceGetCount(int *count)
{
    CHECK_DEVICE(0);
    *count = visible_count;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    CHECK_DEVICE(ordinal);
    *device = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
    CHECK_DEVICE(device);
    (void)snprintf(name, (size_t)size, "%s", visible[device]->name);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    CHECK_DEVICE(device);
    const Gpu *gpu = visible[device];
    const int answers[][2] = {
        {75, gpu->major},
        {76, gpu->minor},
        {18, strstr(gpu->name, "Orin") || strstr(gpu->name, "Thor") || strstr(gpu->name, "GB10")},
        {20, (int)strtol(setting("STANDIN_COMPUTE_MODE", "0"), NULL, 10)},
        {50, 0},
        {33, gpu->slot + 1},
        {34, 0},
    };
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
        if (answers[i][0] == attribute) {
            *value = answers[i][1];
            return 0;
        }
    }
    return INVALID_VALUE;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    CHECK_DEVICE(device);
    *bytes = (size_t)8 << 30;
    return 0;
}

int cuDeviceGetUuid_v2(void *uuid, int device)
{
    CHECK_DEVICE(device);
    memset(uuid, FIRST_UUID_BYTE + visible[device]->slot, 16);
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    CHECK_DEVICE(device);
    *context = visible[device];
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    RETURN_IF_FAULT();
    current = context;
    return 0;
}

int cuModuleLoadData(void **module, const void *image)
{
    CHECK_CONTEXT();
    *module = current;
    return strstr(image, ".entry torchpick_check") ? 0 : INVALID_PTX;
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    CHECK_CONTEXT();
    *function = module;
    return strcmp(name, "torchpick_check") == 0 ? 0 : NOT_FOUND;
}

int cuMemAlloc_v2(uint64_t *pointer, size_t size)
{
    CHECK_CONTEXT();
    memset(memory, 0, sizeof memory);
    *pointer = (uintptr_t)memory;
    return size >= THREADS * sizeof *memory && size <= sizeof memory ? 0 : INVALID_VALUE;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra)
{
    CHECK_CONTEXT();
    bool one_block = grid_x * grid_y * grid_z == 1 && block_x == THREADS && block_y * block_z == 1;
    if (function != current || !one_block || shared_bytes || stream || extra ||
        *(uint64_t *)parameters[0] != (uintptr_t)memory)
        return INVALID_VALUE;
    for (uint32_t i = 0; i < THREADS; i++)
        memory[i] = *(uint32_t *)parameters[1] + i * i;
    memory[THREADS - 1] += strncmp(fault_of(__func__), "wrong", 5) == 0;
    return 0;
}

int cuCtxSynchronize(void)
{
    CHECK_CONTEXT();
    return 0;
}

int cuMemcpyDtoH_v2(void *host, uint64_t device, size_t size)
{
    CHECK_CONTEXT();
    if (device != (uintptr_t)memory || size > sizeof memory)
        return INVALID_VALUE;
    memcpy(host, memory, size);
    return 0;
}
