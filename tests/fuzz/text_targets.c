// The parsers of index pages, requirements, and torchpick's own files.
#include "base/path.h"
#include "cache/store.h"
#include "fuzz.h"
#include "install/journal.h"
#include "install/requirements_file.h"
#include "machine/machine.h"
#include "net/url.h"
#include "resolver/page.h"

#define PREFIX "/nonexistent/venv"

static const Python *some_python(void)
{
    Python *python = python_described("3.12", "linux-x86_64", 28);
    python->prefix = python->data = PREFIX;
    python->purelib = python->platlib = PREFIX "/lib/site-packages";
    python->scripts = PREFIX "/bin";
    python->include = PREFIX "/include";
    python->stdlib = "/nonexistent/lib";
    return python;
}

// Links are only parsed and joined: nothing is fetched.
bool fuzz_page(Str input)
{
    const Page *page = page_parse(input, "http://127.0.0.1/simple/a/");
    if (!page)
        return false;
    EACH(const Link *, link, page->wheels) {
        const char *url = link_url(*link), *fallback = link_fallback_url(*link);
        REQUIRE(!url || !url_is_local(url));
        REQUIRE(!fallback || same(url_origin(fallback), url_origin((*link)->page)));
        REQUIRE(!(*link)->sha256 || strlen((*link)->sha256) == 64);
        REQUIRE(!strchr((*link)->name.file, '/'));
    }
    return page->wheels.count + page->folders.count;
}

// A version, a line break, and a specifier.
bool fuzz_version(Str input)
{
    const Version *version = version_parse(take_field(&input, '\n'));
    Specifier strict = {0}, lenient = {0}, again = {0};
    bool is_strict = specifier_parse(input, false, &strict);
    bool is_lenient = specifier_parse(input, true, &lenient);
    REQUIRE(is_lenient || !is_strict);
    if (!version)
        return false;
    const Version *twin = version_parse(str(version->text));
    REQUIRE(twin && same(twin->text, version->text) && !version_compare(twin, version));
    if (!is_lenient)
        return false;
    bool allowed = specifier_allows(lenient, version);
    EACH(const Clause, clause, lenient)
        REQUIRE(!clause->version || (version_compare(clause->version, version) < 0) ==
                                        (version_compare(version, clause->version) > 0));
    if (is_strict) {
        REQUIRE(specifier_parse(str(specifier_text(strict)), false, &again));
        REQUIRE(specifier_allows(again, version) == allowed);
    }
    return true;
}

// A marker, or a requirement that may have one.
bool fuzz_marker(Str input)
{
    const Map *values = &some_python()->markers;
    const Marker *marker = marker_parse(input);
    Requirement strict, lenient, again;
    marker_holds(marker, values, "");
    bool is_lenient = requirement_parse(input, true, &lenient);
    if (is_lenient)
        marker_holds(lenient.marker, values, "extra");
    if (requirement_parse(input, false, &strict)) {
        REQUIRE(is_lenient && same(strict.name, lenient.name));
        REQUIRE(requirement_parse(str(requirement_text(&strict)), false, &again));
        REQUIRE(same(again.name, strict.name));
    }
    return marker || is_lenient;
}

// One line. Option lines are left out, since -r would open whatever file the input names.
bool fuzz_requirements(Str input)
{
    RequirementsFiles files = {0};
    if (!requirements_parse(input, PREFIX "/requirements.txt", some_python(), &files))
        return false;
    EACH(const Requirement, spec, files.specs)
        REQUIRE(!spec->url);
    return true;
}

bool fuzz_machine(Str input)
{
    Machines machines = {0}, again = {0};
    if (!machines_parse(input, "fuzz", &machines))
        return false;
    EACH(const Machine, machine, machines) {
        REQUIRE(machines_parse(str(json_print(machine_json(machine))), "fuzz", &again));
        REQUIRE(LAST(again).gpus.count == machine->gpus.count);
    }
    return true;
}

bool fuzz_journal(Str input)
{
    Journal journal = {0};
    if (!journal_parse(input, some_python(), &journal))
        return false;
    EACH(const char *, path, journal.set_aside)
        REQUIRE(path_is_inside(path_clean(*path), PREFIX));
    EACH(const char *, path, journal.moved_in)
        REQUIRE(path_is_inside(path_clean(*path), PREFIX));
    return true;
}

bool fuzz_manifest(Str input)
{
    Unpacked unpacked = {0};
    if (!manifest_parse(input, &unpacked))
        return false;
    EACH(const UnpackedFile, file, unpacked.files)
        REQUIRE(starts_with(path_clean(path_join("/entry", file->name)), "/entry"));
    return true;
}
