#include "wheel/evidence.h"

#include "wheel/cudnn.h"

#define CONFIG_HEADER "torch/include/ATen/cuda/CUDAConfig.h"

bool is_companion(const char *name)
{
    return same(name, "torchvision") || same(name, "torchaudio");
}

int backend_cuda(const char *backend)
{
    Str rest = str(backend);
    uint64_t digits;
    bool ok = take(&rest, "cu") && take_number(&rest, &digits) && !rest.size;
    return ok && digits >= 10 && digits < 1000 ? (int)(digits / 10 * 100 + digits % 10) : 0;
}

bool is_backend_name(const char *name)
{
    return same(name, "cpu") || same(name, "xpu") || backend_cuda(name) ||
           (starts_with(name, "rocm") && consists_of(name + strlen("rocm"), DIGITS "."));
}

// The string that a line such as `cuda: Optional[str] = '13.0'` assigns; "" for None.
static const char *assigned_text(Str source, const char *name)
{
    for (Str line; take_line(&source, &line);) {
        if (!str_is(take_until(&line, " :="), name) || !take_past(&line, "="))
            continue;
        take_while(&line, " ");
        if (take(&line, "'") || take(&line, "\""))
            return str_copy(take_while(&line, LETTERS DIGITS ".+-_"));
    }
    return "";
}

static void read_version_file(Str source, bool is_torch, Evidence *evidence)
{
    evidence->version = assigned_text(source, "__version__");
    const char *plus = strchr(evidence->version, '+'), *hip = assigned_text(source, "hip");
    const char *label = plus && is_backend_name(plus + 1) ? plus + 1 : "";
    int cuda = evidence->cuda =
        is_torch ? cuda_parse(assigned_text(source, "cuda")) : backend_cuda(label);
    if (!is_torch)
        evidence->backend = label;
    else if (cuda)
        evidence->backend = format("cu%d%d", cuda / 100, cuda % 100);
    else if (*hip)
        evidence->backend =
            starts_with(label, "rocm") ? label : format("rocm%s", cuda_text(cuda_parse(hip)));
    else
        evidence->backend = *assigned_text(source, "xpu") || same(label, "xpu") ? "xpu" : "cpu";
}

// NVCC_FLAGS_EXTRA holds items such as "arch=compute_90,code=sm_90" or "code=[sm_90,compute_90]".
static Kernels kernels_in_flags(Str header)
{
    Buffer words = {0};
    take_past(&header, "NVCC_FLAGS_EXTRA");
    while (take_past(&header, "code=")) {
        bool several = take_while(&header, "[\\\"").size;
        Str targets = take_while(&header, several ? LETTERS DIGITS "_," : LETTERS DIGITS "_");
        append(&words, " %s", join(split(str_copy(targets), ","), " "));
    }
    return kernels_parse(buffer_text(&words));
}

// The longest string in the library that is nothing but a list such as "sm_75 sm_80".
static Kernels kernels_in_strings(Str library)
{
    Kernels longest = {0};
    while (take_past(&library, "sm_")) {
        Str list = take_while(&library, DIGITS "sm_computeaf ");
        Kernels kernels = kernels_parse(format("sm_%.*s", SLICE(list)));
        if (kernels.count > longest.count)
            longest = kernels;
    }
    return longest;
}

static bool read_kernels(Contents contents, Evidence *evidence)
{
    static const char *const files[] = {CONFIG_HEADER, "torch/lib/libtorch_python.so",
                                        "torch/lib/torch_python.dll"};
    for (size_t i = 0; i < COUNT(files) && !*evidence->kernels; i++) {
        Str content;
        if (!contents_have(contents, files[i]))
            continue;
        if (!contents_read(contents, files[i], i ? 100 * MIB : MIB, &content))
            return false;
        evidence->kernels =
            kernels_text(i ? kernels_in_strings(content) : kernels_in_flags(content));
        evidence->kernels_from = *evidence->kernels ? files[i] : "";
    }
    return true;
}

Evidence *evidence_read(Contents contents, const char *name)
{
    Evidence *evidence = evidence_from_json(NULL);
    bool is_torch = same(name, "torch");
    const char *files[] = {format("%s/version.py", name), CONFIG_HEADER};
    Str source;
    if (!contents_prefetch(contents, (Strings){files, 1 + is_torch, 2}))
        return NULL;
    if ((is_torch || is_companion(name)) && contents_have(contents, files[0])) {
        if (!contents_read(contents, files[0], MIB, &source))
            return NULL;
        read_version_file(source, is_torch, evidence);
    }
    Cudnn cudnn = {0};
    if ((is_torch && !same(evidence->backend, "cpu") && (evidence->cuda || !*evidence->backend) &&
         !read_kernels(contents, evidence)) ||
        ((is_torch || is_cudnn_package(name)) && !cudnn_read(contents, false, &cudnn)))
        return NULL;
    evidence->cudnn = cudnn.version ? cudnn.version : "";
    evidence->cudnn_max = cudnn.max_capability;
    return evidence;
}

Json *evidence_json(const Evidence *evidence)
{
    Json *json = cJSON_CreateObject();
    json_set_text(json, "version", evidence->version);
    json_set_text(json, "backend", evidence->backend);
    json_set_number(json, "cuda", evidence->cuda);
    json_set_text(json, "kernels", evidence->kernels);
    json_set_text(json, "kernels_from", evidence->kernels_from);
    json_set_text(json, "cudnn", evidence->cudnn);
    json_set_number(json, "cudnn_max", evidence->cudnn_max);
    return json;
}

Evidence *evidence_from_json(const Json *json)
{
    Evidence evidence = {
        .version = json_text(json, "version"),
        .backend = json_text(json, "backend"),
        .cuda = json_int(json, "cuda"),
        .kernels = json_text(json, "kernels"),
        .kernels_from = json_text(json, "kernels_from"),
        .cudnn = json_text(json, "cudnn"),
        .cudnn_max = json_int(json, "cudnn_max"),
    };
    return allocate_copy(&evidence, sizeof evidence);
}
