#include "fuzz.h"

#include "base/json.h"
#include "net/url.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    FuzzTarget *run;
} targets[] = {
    {"zip", fuzz_zip},         {"metadata", fuzz_metadata}, {"record", fuzz_record},
    {"headers", fuzz_headers}, {"elf", fuzz_elf},           {"pe", fuzz_pe},
    {"fatbin", fuzz_fatbin},   {"page", fuzz_page},         {"version", fuzz_version},
    {"marker", fuzz_marker},   {"machine", fuzz_machine},   {"requirements", fuzz_requirements},
    {"journal", fuzz_journal}, {"manifest", fuzz_manifest},
};

_Noreturn void broken_promise(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

FuzzTarget *fuzz_setup(const char *name)
{
    json_setup();
    for (size_t i = 0; i < COUNT(targets); i++)
        if (same(targets[i].name, name))
            return targets[i].run;
    (void)fprintf(stderr, "there is no fuzz target '%s'\n", name);
    _Exit(2);
}

bool fuzz_run(FuzzTarget *target, Str input)
{
    ArenaMark mark = arena_mark();
    // A copy with no zero after it, so that a sanitizer sees any read past the end.
    bool accepted = target((Str){allocate_copy(input.data, input.size), input.size});
    url_forget_logins();
    arena_rewind(mark);
    return accepted;
}
