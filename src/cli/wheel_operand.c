#include "cli/wheel_operand.h"

#include "cli/options.h"
#include "cli/setup.h"
#include "net/url.h"

static const Sources *sources_once(const Python *python)
{
    static const Sources *sources;
    return sources ? sources : (sources = setup_sources(python, NULL));
}

// Without a backend, the general index's wheel; failing that, the release's default folder.
static bool gather(const Sources *sources, const Requirement *wanted, const char *backend,
                   Links *links)
{
    const Version *pin = specifier_pin(wanted->specifier);
    Links listed = {0};
    bool family = is_torch_family(wanted->name);
    bool reached = found_links(sources, wanted->name, &listed) &&
                   ((family && backend) || general_links(sources, wanted->name, &listed));
    EACH(const Link *, link, listed)
        if (specifier_allows(wanted->specifier, (*link)->name.version) &&
            (!family || !backend || !*(*link)->name.version->local ||
             same((*link)->name.version->local, backend)))
            PUSH(*links, *link);
    EACH(const BuildRecord, record, build_records)
        if (!backend && record->is_default &&
            (!pin || !same(wanted->name, "torch") || same(record->torch, pin->public)))
            backend = record->backend;
    if (links->count || !backend)
        return reached || links->count;
    listed = (Links){0};
    reached = folder_links(sources, backend, wanted->name, &listed) && reached;
    EACH(const Link *, link, listed)
        if (family ? belongs_to_folder(sources, *link, backend) &&
                         build_satisfies(
                             &(Build){.version = (*link)->name.version, .backend = backend},
                             wanted->specifier)
                   : specifier_allows(wanted->specifier, (*link)->name.version))
            PUSH(*links, *link);
    return reached || links->count;
}

static const Link *find_link(const char *operand)
{
    Requirement wanted;
    const Python *python = setup_planned_python();
    const Sources *sources = python ? sources_once(python) : NULL;
    if (!sources || !requirement_parse(str(operand), false, &wanted))
        return NULL;
    const Version *pin = specifier_pin(wanted.specifier);
    const char *backend = pin && is_backend_name(pin->local) ? pin->local
                          : flag(OPTION_CPU)                 ? "cpu"
                                                             : option(OPTION_BACKEND);
    Links links = {0};
    if (!gather(sources, &wanted, backend, &links))
        return NULL;
    Links best = best_links(links, python);
    // What a wheel holds hardly depends on the Python that it was built for.
    EACH(const Link *, link, links)
        if (!best.count && !flag(OPTION_PYTHON_VERSION) &&
            platform_rank(split((*link)->name.platforms, ".").items[0], &python->abi) >= 0)
            PUSH(best, *link);
    if (!best.count)
        set_error(STATUS_NETWORK, "no index has a wheel of %s%s for %s", operand,
                  backend ? format(" (%s)", backend) : "", platform_text(python->abi.platform));
    return best.count ? best.items[0] : NULL;
}

static const Wheel *open_by_name(const char *operand, const char **sha256)
{
    const Link *link = find_link(operand);
    const Wheel *wheel = link ? link_open(link) : NULL;
    *sha256 = link ? link->sha256 : NULL;
    if (!wheel || link_size_agrees(link, wheel->zip->source->size))
        return wheel;
    set_error_context("%s", link->name.file);
    return NULL;
}

const Wheel *open_wheel_operand(const char *operand, const char **sha256)
{
    bool is_url = strstr(operand, "://");
    *sha256 = NULL;
    if (!is_url && !ends_with(operand, ".whl") && !strchr(operand, '/'))
        return open_by_name(operand, sha256);
    const char *url = url_adopt(operand);
    if (!url || (!is_url && !file_info(operand).is_file)) {
        set_error(STATUS_USAGE, is_url ? "%s is no http, https or file URL" : "there is no file %s",
                  mask_login(operand));
        return NULL;
    }
    Str fragment = str(operand);
    if (is_url && take_past(&fragment, "#sha256="))
        *sha256 = lower_case(str_copy(take_field(&fragment, '&')));
    if (!url_is_local(url) && !sources_once(NEW(Python)))
        return NULL;
    // `curl -O` saves "2.0+cu118" as "2.0%2Bcu118".
    const char *name = url_file_name(url), *escape = strstr(name, "%2B");
    name = escape ? format("%.*s+%s", (int)(escape - name), name, escape + strlen("%2B")) : name;
    Source *source = source_open(url, NULL, false);
    return source ? wheel_open(source, name) : NULL;
}

const char *libraries_cost(const Wheel *wheel)
{
    const Source *source = wheel->zip->source;
    return format("%s %s", url_is_local(source->url) ? "read" : "fetch", format_size(source->size));
}
