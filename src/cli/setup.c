#include "cli/setup.h"

#include "base/path.h"
#include "base/process.h"
#include "cache/cache.h"
#include "cli/options.h"
#include "machine/settings.h"
#include "net/http.h"
#include "net/url.h"

#include <stdlib.h>

#define PYTORCH_INDEX "https://download.pytorch.org/whl"
#define GLIBC_ELSEWHERE 28
#define MAX_REPEAT 1000

static const Notebook notebook = {cache_recall, cache_remember};

static void open_cache(void)
{
    if (!flag(OPTION_NO_CACHE))
        cache_open();
}

const Python *setup_interpreter(const char *named)
{
    open_cache();
    named = named                 ? named
            : flag(OPTION_VENV)   ? path_absolute(option(OPTION_VENV))
            : flag(OPTION_PYTHON) ? option(OPTION_PYTHON)
                                  : variable("UV_PYTHON");
    const char *executable = python_locate(named);
    return executable ? python_query(executable, notebook) : NULL;
}

static bool describes_python(void)
{
    return flag(OPTION_PYTHON_VERSION) || flag(OPTION_PLATFORM) || flag(OPTION_GLIBC);
}

static int least_glibc(Machines machines, int glibc)
{
    EACH(const Machine, machine, machines)
        if (machine->glibc && (!glibc || machine->glibc < glibc))
            glibc = machine->glibc;
    return glibc;
}

static const char *common_python(Machines machines)
{
    EACH(const Machine, machine, machines)
        if (!*machine->python || !same(machine->python, machines.items[0].python))
            return NULL;
    return machines.count ? machines.items[0].python : NULL;
}

// `machines` are those of --machine.
static const Python *planned_python(Machines machines)
{
    if (!describes_python() && !machines.count)
        return setup_interpreter(NULL);
    const char *platform = flag(OPTION_PLATFORM) ? option(OPTION_PLATFORM)
                           : machines.count      ? machines.items[0].platform
                                                 : host_platform();
    const char *version = flag(OPTION_PYTHON_VERSION) || flag(OPTION_PYTHON)
                              ? option(OPTION_PYTHON_VERSION)
                              : common_python(machines);
    if (!version) {
        const Python *local = setup_interpreter(NULL);
        if (!local)
            return NULL;
        version = format("3.%d.%d%s", local->abi.minor, (int)LAST(local->version->release),
                         local->abi.free_threaded ? "t" : "");
    }
    int glibc =
        flag(OPTION_GLIBC) ? cuda_parse(option(OPTION_GLIBC)) - 200 : least_glibc(machines, 0);
    if (flag(OPTION_GLIBC) &&
        (glibc <= 0 || glibc > 99 || !consists_of(option(OPTION_GLIBC), DIGITS "."))) {
        set_error(STATUS_USAGE, "'%s' is no glibc version such as 2.28", option(OPTION_GLIBC));
        return NULL;
    }
    Python *python = python_described(version, platform, glibc ? glibc : GLIBC_ELSEWHERE);
    EACH(const Machine, machine, machines)
        if (python && machine->musl && !flag(OPTION_GLIBC)) {
            python->abi.glibc = 0;
            python->abi.musl = MUSL_MINOR;
        }
    return python;
}

const Python *setup_planned_python(void)
{
    return planned_python((Machines){0});
}

// A real interpreter may have to serve machines with an older glibc, but cannot become another.
static const Python *adapted_python(const Python *python, Machines machines)
{
    const Python *described = describes_python() ? planned_python(machines) : python;
    const char *platform = machines.count ? machines.items[0].platform
                           : described    ? described->abi.platform
                                          : NULL;
    if (!described)
        return NULL;
    if (!same(platform, python->abi.platform) ||
        (flag(OPTION_PYTHON_VERSION) && described->abi.minor != python->abi.minor)) {
        set_error(STATUS_USAGE,
                  "%s is Python %s on %s, not the one described. `torchpick download` fetches for "
                  "another machine",
                  python->executable, abi_python_text(&python->abi), python->abi.platform);
        return NULL;
    }
    Python *adapted = allocate_copy(python, sizeof *python);
    if (python->abi.glibc)
        adapted->abi.glibc = least_glibc(
            machines, flag(OPTION_GLIBC) ? SMALLER(described->abi.glibc, python->abi.glibc)
                                         : python->abi.glibc);
    return adapted;
}

bool setup_target(const Python *python, Target *target)
{
    TargetOptions options = {option_values(OPTION_GPU),
                             option_values(OPTION_MACHINE),
                             option(OPTION_DRIVER),
                             option(OPTION_BACKEND),
                             flag(OPTION_PLATFORM) ? option(OPTION_PLATFORM) : host_platform(),
                             flag(OPTION_CPU),
                             flag(OPTION_OR_CPU)};
    if (options.backend && !is_backend_name(options.backend))
        return fail(STATUS_USAGE, "'%s' is no backend such as cu126, rocm7.2, xpu or cpu",
                    options.backend);
    if (!target_find(options, target))
        return false;
    Machines machines = flag(OPTION_MACHINE) ? target->machines : (Machines){0};
    if (machines.count && flag(OPTION_PLATFORM) &&
        !same(machines.items[0].platform, options.platform))
        return fail(STATUS_USAGE, "--platform says %s, but --machine describes %s",
                    options.platform, machines.items[0].platform);
    if (!flag(OPTION_MACHINE) && target->machines.count)
        EACH(const char *, note, target->machines.items[0].notes)
            report(LEVEL_NOTE, "%s", *note);
    target->python = python ? adapted_python(python, machines) : planned_python(machines);
    return target->python;
}

static const Python *index_python;
static const char *named_index;
static bool no_index;

static void *ask_pip_for_index(void *unused)
{
    (void)unused;
    const char *index = python_default_index(index_python, notebook);
    report(LEVEL_DETAIL,
           index ? "index-url = %s (from pip)"
                 : "There is no general index%s: no pip is here to name one",
           index ? index : "");
    return (void *)(index && url_adopt(index) ? url_without_slash(url_adopt(index)) : "");
}

static const char *general_index(void)
{
    static Memo memo = {.monitor = MONITOR_INIT};
    const char *index = no_index      ? ""
                        : named_index ? named_index
                                      : memo_get(&memo, "index", ask_pip_for_index, NULL);
    return *index ? index : NULL;
}

const char *named_general_index(void)
{
    return named_index;
}

static bool adopt(const char *location, const char *name, const char **url)
{
    *url = location ? url_adopt(location) : NULL;
    if (location && (!*url || (!strstr(location, "://") && !file_exists(location))))
        return fail(STATUS_USAGE, "%s is neither an http, https or file URL nor a folder: %s", name,
                    mask_login(location));
    return true;
}

static bool add_find_links(Strings locations, bool required, Sources *sources)
{
    EACH(const char *, location, locations) {
        const char *url;
        // pip passes over a folder in its settings that does not exist.
        if (!required && (url = url_adopt(*location)) && url_is_local(url) &&
            !file_exists(url_local_path(url)))
            continue;
        if (!adopt(*location, "--find-links", &url))
            return false;
        strings_add(&sources->find_links, url);
    }
    return true;
}

static bool find_indexes(const RequirementsFiles *files, Sources *sources)
{
    const char *torch = flag(OPTION_TORCH_INDEX) ? option(OPTION_TORCH_INDEX) : files->torch_index;
    const char *general = flag(OPTION_INDEX_URL) ? option(OPTION_INDEX_URL) : files->index_url;
    general =
        general ? general : setting("PIP_INDEX_URL UV_DEFAULT_INDEX UV_INDEX_URL", "index-url");
    no_index = !flag(OPTION_INDEX_URL) &&
               (files->no_index || is_truthy(setting("PIP_NO_INDEX", "no-index")));
    if (!adopt(torch || files->no_index ? torch : PYTORCH_INDEX, "--torch-index", &torch) ||
        !adopt(general, "--index-url", &general))
        return false;
    named_index = general ? url_without_slash(general) : NULL;
    torch = torch ? url_without_slash(torch) : NULL;
    if (torch && is_backend_name(path_name(torch)))
        return fail(STATUS_USAGE,
                    "--torch-index takes the folder above the backends: use %s with --backend %s",
                    path_parent(torch), path_name(torch));
    sources->torch_index =
        !torch || same(sources->channel, "stable") ? torch : path_join(torch, sources->channel);
    return true;
}

const Sources *setup_sources(const Python *python, const RequirementsFiles *files)
{
    Sources *sources = NEW(Sources);
    *sources = (Sources){.provider = &live_provider,
                         .general_index = general_index,
                         .offline = flag(OPTION_OFFLINE),
                         .channel = flag(OPTION_CHANNEL) ? option(OPTION_CHANNEL) : "stable"};
    files = files ? files : NEW(RequirementsFiles);
    open_cache();
    settings_load(python->prefix, flag(OPTION_DEST));
    index_python = python;
    net_settings.offline = sources->offline;
    net_settings.scratch_folder = cache_is_writable() ? cache_folder() : temporary_root();
    bool ok =
        settings_apply_to_network() && find_indexes(files, sources) &&
        add_find_links(option_values(OPTION_FIND_LINKS), true, sources) &&
        add_find_links(files->find_links, true, sources) &&
        add_find_links(split(setting("PIP_FIND_LINKS", "find-links"), SPACES), false, sources);
    return ok ? sources : NULL;
}

bool setup_order(Strings specs, Order *order)
{
    Target *target = NEW(Target);
    RequirementsFiles files = {0};
    if (!setup_target(NULL, target))
        return false;
    EACH(const char *, spec, specs) {
        if (!requirements_add(*spec, "the command line", target->python, &files))
            return false;
        if (files.has_others)
            return fail(STATUS_USAGE,
                        "'%s' is not torch, torchvision or torchaudio. `torchpick install` and "
                        "`torchpick run` hand other packages to pip or uv",
                        *spec);
    }
    Environment *empty = NEW(Environment);
    empty->python = target->python;
    *order = (Order){.target = target, .environment = empty, .specs = files.specs};
    return true;
}

const char *install_command_text(const Python *python)
{
    return format("torchpick install --python %s%s", shell_quote(python->executable),
                  typed_target_options());
}

bool setup_probe_options(const Python *python, ProbeOptions *options)
{
    const char *repeat = flag(OPTION_REPEAT) ? option(OPTION_REPEAT) : "1";
    long count = consists_of(repeat, DIGITS) ? strtol(repeat, NULL, 10) : 0;
    if (count < 1 || count > MAX_REPEAT)
        return fail(STATUS_USAGE, "--repeat takes a number from 1 to %d, not '%s'", MAX_REPEAT,
                    repeat);
    *options = (ProbeOptions){flag(OPTION_FULL), (int)count, install_command_text(python)};
    return true;
}
