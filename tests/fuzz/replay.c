// fuzz_replay TARGET FILE...: runs a target without libFuzzer, and prints a verdict for each file.
#include "base/files.h"
#include "fuzz.h"

#include <stdio.h>

int main(int count, char **arguments)
{
    FuzzTarget *target = fuzz_setup(count > 1 ? arguments[1] : "");
    for (int i = 2; i < count; i++) {
        Str input;
        if (!read_file(arguments[i], 16 * MIB, &input)) {
            (void)fprintf(stderr, "%s\n", last_error()->message);
            return 1;
        }
        printf("%s\n", fuzz_run(target, input) ? "accepted" : "refused");
    }
    return 0;
}
