#include "cli/options.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/views.h"
#include "install/fetch.h"
#include "net/url.h"

// JSON's string syntax is valid TOML.
static const char *quoted(const char *text)
{
    return json_print(cJSON_CreateString(text));
}

// Where the index gives no hash, the wheel is read to get one.
static bool find_hashes(Picks picks, Map *hashes)
{
    Picks unhashed = {0};
    FetchedWheels wheels;
    EACH(const Pick, pick, picks) {
        map_put(hashes, pick->name, pick->link->sha256);
        if (!pick->link->sha256)
            PUSH(unhashed, *pick);
    }
    if (!fetch_wheels(unhashed, (FetchOptions){.progress = show_progress}, &wheels))
        return false;
    EACH(const Fetched, wheel, wheels)
        map_put(hashes, wheel->pick->name, wheel->unpacked.sha256);
    return true;
}

static void write_pylock(Buffer *text, const Plan *plan, const Map *hashes)
{
    const Python *python = plan->target.python;
    const char *environment = format("sys_platform == '%s' and platform_machine == '%s'",
                                     (const char *)map_get(&python->markers, "sys_platform"),
                                     (const char *)map_get(&python->markers, "platform_machine"));
    append(text,
           "lock-version = \"1.0\"\ncreated-by = \"torchpick\"\nrequires-python = "
           "\"==3.%d.*\"\nenvironments = [%s]\n",
           python->abi.minor, quoted(environment));
    EACH(const Pick, pick, plan->picks) {
        const char *url = link_url(pick->link);
        append(text,
               "\n[[packages]]\nname = \"%s\"\nversion = \"%s\"\n\n[[packages.wheels]]\nname = "
               "\"%s\"\n%s = %s\nhashes = { sha256 = \"%s\" }\n",
               pick->name, pick->version->text, pick->link->name.file,
               url_is_local(url) ? "path" : "url",
               quoted(url_is_local(url) ? url_local_path(url) : url),
               (const char *)map_get(hashes, pick->name));
    }
}

static bool is_from_general(const Link *link, const Sources *sources)
{
    Links listed = {0};
    general_links(sources, link->name.name, &listed);
    EACH(const Link *, each, listed)
        if (*each == link)
            return true;
    return false;
}

// Naming each project's own page keeps the folder's stale copies of other packages out of sight.
static void write_pins(Buffer *text, const Plan *plan, const Sources *sources, const Map *hashes)
{
    Strings pages = {0};
    EACH(const Pick, pick, plan->picks)
        if (!is_from_general(pick->link, sources))
            strings_add(&pages, pick->link->page);
    if (hashes && named_general_index())
        append(text, "--index-url %s\n", named_general_index());
    EACH(const char *, page, pages)
        append(text, "--find-links %s\n", *page);
    EACH(const Pick, pick, plan->picks) {
        append(text, "%s==%s", pick->name, pick->version->text);
        if (hashes)
            append(text, " \\\n    --hash=sha256:%s", (const char *)map_get(hashes, pick->name));
        append(text, "\n");
    }
}

static void write_uv(Buffer *text, const Plan *plan, const Sources *sources)
{
    const Link *torch = plan->choice->link;
    const char *index = build_index_url(plan->choice, sources),
               *name = format("pytorch-%s", plan->choice->backend);
    bool flat = !ends_with(url_without_slash(torch->page), "/torch");
    Strings names = {0}, pins = {0};
    Buffer routes = {0};
    EACH(const Pick, pick, plan->picks) {
        bool routed = is_torch_family(pick->name) || !is_from_general(pick->link, sources);
        if (routed) {
            PUSH(names, quoted(pick->name));
            PUSH(pins, format("\"%s==%s\"", pick->name, pick->version->text));
            append(&routes, "%s = { index = \"%s\" }\n", pick->name, name);
        }
    }
    const Map *markers = &plan->target.python->markers;
    append(text,
           "# uv routes only direct dependencies, so [project] dependencies must include:\n#   %s\n"
           "[tool.uv]\nconstraint-dependencies = [%s]\nenvironments = [\"sys_platform == '%s' and "
           "platform_machine == '%s'\"]\n\n"
           "[tool.uv.sources]\n%s\n[[tool.uv.index]]\nname = \"%s\"\nurl = %s\n%sexplicit = true\n",
           join(names, ", "), join(pins, ", "), (const char *)map_get(markers, "sys_platform"),
           (const char *)map_get(markers, "platform_machine"), buffer_text(&routes), name,
           quoted(flat || !index ? torch->page : index), flat ? "format = \"flat\"\n" : "");
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const Pick *)left)->name, ((const Pick *)right)->name);
}

static bool write_export(Buffer *text, const char *kind, Plan *plan, const Sources *sources)
{
    Map hashes = {0};
    if (same(kind, "index-url")) {
        const char *index = build_index_url(plan->choice, sources);
        append(text, "%s\n", index ? index : "");
        return index || fail(STATUS_OTHER, "torch %s comes from --find-links, which is no index",
                             build_text(plan->choice));
    }
    SORT(plan->picks, compare_names);
    if (has_word("pylock requirements", kind) && !find_hashes(plan->picks, &hashes))
        return false;
    append(text, "# torch %s, chosen by torchpick for %s\n", build_text(plan->choice),
           join(split(target_text(&plan->target), "\r\n"), " "));
    if (same(kind, "pylock"))
        write_pylock(text, plan, &hashes);
    else if (same(kind, "uv"))
        write_uv(text, plan, sources);
    else
        write_pins(text, plan, sources, same(kind, "requirements") ? &hashes : NULL);
    return true;
}

bool export_command(Strings specs)
{
    const char *kind = option(OPTION_FORMAT);
    const Sources *sources;
    Order order;
    Plan plan;
    Buffer text = {0};
    if (!kind)
        return fail(STATUS_USAGE, "export needs --format %s", option_specs[OPTION_FORMAT].value);
    if (!setup_order(specs, &order) || !(sources = setup_sources(order.target->python, NULL)))
        return false;
    order.sources = sources->offline && same(kind, "index-url") && same(sources->channel, "stable")
                        ? NULL
                        : sources;
    if (!plan_make(&order, &plan))
        return false;
    report_plan_notes(&plan);
    if (!write_export(&text, kind, &plan, sources))
        return false;
    if (!same(mask_secrets(buffer_text(&text)), buffer_text(&text)))
        return fail(STATUS_OTHER,
                    "the export would hold an address with a query, such as a signature, and "
                    "those are never printed. Use %s`torchpick download`",
                    same(kind, "pylock") ? "--format requirements, or " : "");
    json_set_text(result(), "format", kind);
    json_set_text(result(), "text", buffer_text(&text));
    print("%.*s", (int)text.count - 1, text.items);
    return true;
}
