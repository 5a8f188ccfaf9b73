// libFuzzer's entry points. The first argument is --TARGET, which libFuzzer itself ignores.
#include "fuzz.h"

static FuzzTarget *target;

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer fixes the signature.
int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    const char *first = *count > 1 ? (*arguments)[1] : "";
    target = fuzz_setup(first + strspn(first, "-"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_run(target, (Str){(const char *)data, size});
    return 0;
}
