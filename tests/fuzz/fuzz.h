// A fuzz target feeds any bytes to one parser, and checks what must hold of the result.
#pragma once

#include "base/text.h"

#define REQUIRE(condition) ((condition) ? (void)0 : broken_promise(#condition, __FILE__, __LINE__))
_Noreturn void broken_promise(const char *condition, const char *file, int line);

// Each returns whether the parser accepted the input.
typedef bool FuzzTarget(Str input);
FuzzTarget fuzz_zip, fuzz_metadata, fuzz_record, fuzz_headers, fuzz_elf, fuzz_pe, fuzz_fatbin;
FuzzTarget fuzz_page, fuzz_version, fuzz_marker, fuzz_requirements;
FuzzTarget fuzz_machine, fuzz_journal, fuzz_manifest;

// Ends the process if there is no such target.
FuzzTarget *fuzz_setup(const char *name);
bool fuzz_run(FuzzTarget *target, Str input);
