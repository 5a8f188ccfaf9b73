#include "cli/views.h"

#include "base/path.h"
#include "cli/output.h"

const char *build_index_url(const Build *build, const Sources *sources)
{
    if (build->origin == FROM_GENERAL)
        return sources->general_index();
    return build->origin != FROM_LINKS && sources->torch_index && *build->folder
               ? path_join(sources->torch_index, build->folder)
               : NULL;
}

static void fill_build(Json *json, const Build *build)
{
    json_set_text(json, "torch", build->version->public);
    json_set_text(json, "backend", build->backend);
}

static void fill_choice(Json *json, const Build *build, const Sources *sources)
{
    fill_build(json, build);
    json_set_text(json, "index_url", build_index_url(build, sources));
    json_set_text(json, "cuda", build->cuda ? cuda_text(build->cuda) : NULL);
    json_set_strings(json, "kernels", kernel_names(build->kernels));
    json_set_text(json, "cudnn", *build->cudnn ? build->cudnn : NULL);
    json_set_strings(json, "defects", build->defects);
    json_set_flag(json, "checked_against_wheels", build->examined);
}

static void fill_rejected(Json *json, const Build *build, const Build *choice)
{
    fill_build(json, build);
    Json *list = cJSON_AddArrayToObject(json, "reasons");
    Reason outranked = {REASON_OUTRANKED,
                        choice && !build->reasons.count ? outranked_text(build, choice)
                                                        : "fits, but was not taken",
                        NULL};
    Reasons reasons = build->reasons.count ? build->reasons : (Reasons){&outranked, 1, 1};
    EACH(const Reason, reason, reasons) {
        Json *item = json_push(list);
        json_set_text(item, "code", reason_code_name(reason->code));
        json_set_text(item, "text", reason->text);
    }
}

void plan_to_result(const Plan *plan, const Sources *sources)
{
    Json *json = result();
    json_set_text(json, "target", target_text(&plan->target));
    if (plan->choice)
        fill_choice(cJSON_AddObjectToObject(json, "choice"), plan->choice, sources);
    else
        json_set_text(json, "choice", NULL);
    Json *rejected = cJSON_AddArrayToObject(json, "rejected"),
         *packages = cJSON_AddArrayToObject(json, "packages");
    EACH(Build *, build, plan->builds)
        if (*build != plan->choice)
            fill_rejected(json_push(rejected), *build, plan->choice);
    EACH(const Pick, pick, plan->picks) {
        if (!plan->choice)
            break;
        Json *item = json_push(packages);
        json_set_text(item, "name", pick->name);
        json_set_text(item, "version", pick->version->text);
        json_set_text(item, "action", pick->link ? "install" : "keep");
        json_set_text(item, "url", pick->link ? link_url(pick->link) : NULL);
        json_set_text(item, "sha256", pick->link ? pick->link->sha256 : NULL);
    }
    json_set_strings(json, "notes", plan->notes);
    json_set_strings(json, "warnings", plan->warnings);
}

void report_plan_notes(const Plan *plan)
{
    EACH(const char *, note, plan->notes)
        report(LEVEL_NOTE, "%s.", *note);
    EACH(const char *, warning, plan->warnings)
        report(LEVEL_WARNING, "%s", *warning);
}

static const char *cell_text(const Probe *probe, const char *name, const char *device)
{
    EACH(const Cell, cell, probe->cells)
        if (same(cell->name, name) && same(cell->device, device)) {
            const char *status = cell->failures ? "FAIL" : cell_status(cell);
            return cell->runs > 1 && !same(status, "skip")
                       ? format("%s %d/%d", status, cell->passes, cell->runs)
                       : status;
        }
    return "-";
}

static void print_skips(const Probe *probe)
{
    Strings lines = {0};
    EACH(const Cell, cell, probe->cells) {
        if (!same(cell_status(cell), "skip"))
            continue;
        Strings names = {0}, devices = {0};
        EACH(const Cell, other, probe->cells)
            if (!other->failures && same(other->detail, cell->detail)) {
                strings_add(&names, other->name);
                strings_add(&devices, other->device);
            }
        strings_add(&lines, format("Skipped %s on %s: %s", join(names, ", "), join(devices, ", "),
                                   cell->detail));
    }
    EACH(const char *, line, lines)
        print("%s", *line);
}

void print_exceptions(const Probe *probe)
{
    if (probe->import_error)
        print("Failed: import torch");
    EACH(const Device, device, probe->devices) {
        Strings failed = {0};
        EACH(const Cell, cell, probe->cells)
            if (cell->failures && same(cell->device, device->name))
                PUSH(failed, cell->name);
        if (failed.count)
            print("Failed on %s: %s", device->name, join(failed, ", "));
    }
    print_skips(probe);
}

void print_matrix(const Probe *probe)
{
    Strings names = {0};
    EACH(const Cell, cell, probe->cells)
        strings_add(&names, cell->name);
    if (!names.count)
        return;
    EACH(const Device, device, probe->devices)
        if (device->gpu)
            print("%s is %s", device->name, gpu_text(device->gpu));
    for (size_t row = 0; row <= names.count; row++) {
        Buffer line = {0};
        append(&line, "%s  %-21s", row ? "" : "\n", row ? names.items[row - 1] : "");
        EACH(const Device, device, probe->devices)
            append(&line, " %-*s", device == &LAST(probe->devices) ? 0 : 11,
                   row ? cell_text(probe, names.items[row - 1], device->name) : device->name);
        print("%s", buffer_text(&line));
    }
    print("%s", "");
    print_skips(probe);
}

const char *verdict_text(const Probe *probe)
{
    Gpus gpus = {0};
    size_t passed = 0;
    EACH(const Device, device, probe->devices)
        if (device->gpu)
            PUSH(gpus, *device->gpu);
    EACH(const Cell, cell, probe->cells)
        passed += same(cell_status(cell), "pass");
    return format("torch %s passed %zu checks on %s%s%s.", probe->torch, passed,
                  gpus.count ? gpus_text(gpus) : "the CPU", probe->unproven ? "; " : "",
                  probe->unproven ? probe->unproven : "");
}

Json *probe_json(const Probe *probe)
{
    Json *json = cJSON_CreateObject();
    json_set_text(json, "torch", probe->torch);
    json_set_flag(json, "ok", !first_fault(probe->findings));
    json_set_text(json, "import_error", probe->import_error);
    json_set_strings(json, "libraries", probe->libraries);
    json_set_text(json, "unproven", probe->unproven);
    Json *devices = cJSON_AddArrayToObject(json, "devices"),
         *cells = cJSON_AddArrayToObject(json, "cells");
    EACH(const Device, device, probe->devices) {
        Json *item = json_push(devices);
        json_set_text(item, "device", device->name);
        json_set_text(item, "name", device->gpu ? device->gpu->name : NULL);
        json_set_text(item, "capability",
                      device->gpu ? capability_text(device->gpu->capability) : NULL);
    }
    EACH(const Cell, cell, probe->cells) {
        Json *item = json_push(cells);
        json_set_text(item, "cell", cell->name);
        json_set_text(item, "device", cell->device);
        json_set_text(item, "status", cell_status(cell));
        json_set_number(item, "passes", cell->passes);
        json_set_number(item, "runs", cell->runs);
        json_set_text(item, "detail", cell->detail);
    }
    return json;
}

void show_findings(Findings findings)
{
    Json *list = cJSON_AddArrayToObject(result(), "findings");
    EACH(const Finding, finding, findings) {
        Json *item = json_push(list);
        json_set_text(item, "code", finding->code);
        json_set_text(item, "severity", finding->is_fault ? "fault" : "warning");
        json_set_text(item, "blame", finding->blame);
        json_set_text(item, "evidence", finding->evidence);
        json_set_text(item, "fix", finding->fix);
        print("%s: %s\n  Fix: %s", finding->is_fault ? "Fault" : "Warning", finding->evidence,
              finding->fix);
    }
}
