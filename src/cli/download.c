#include "base/path.h"
#include "base/process.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/views.h"
#include "install/fetch.h"

// The pins keep the commands right when the folder holds other builds too.
static void print_next_step(const Plan *plan, const char *folder)
{
    Strings pins = {0};
    EACH(const Pick, pick, plan->picks)
        if (is_torch_family(pick->name))
            PUSH(pins, format("%s==%s", pick->name, pick->version->text));
    const char *rest = format("--find-links %s %s", shell_quote(folder), join(pins, " "));
    // torchpick itself runs only on Linux.
    if (starts_with(plan->target.python->abi.platform, "linux"))
        print("To install it: torchpick install --offline %s", rest);
    print("With pip: pip install --no-index %s", rest);
}

bool download_command(Strings specs)
{
    const char *folder = option(OPTION_DEST);
    Order order;
    Plan plan;
    FetchedWheels wheels;
    if (!folder)
        return fail(STATUS_USAGE, "download needs -d DIR");
    if (file_exists(folder) && !file_info(folder).is_folder)
        return fail(STATUS_USAGE, "%s is a file, not a folder", folder);
    if (!setup_order(specs, &order) || !(order.sources = setup_sources(order.target->python, NULL)))
        return false;
    report(LEVEL_NOTE, "Target: %s", target_text(order.target));
    bool ok = plan_make(&order, &plan);
    if (flag(OPTION_JSON))
        plan_to_result(&plan, order.sources);
    if (!ok)
        return false;
    report_plan_notes(&plan);
    defer_interruptions();
    if (!fetch_wheels(plan.picks,
                      (FetchOptions){.archives = path_absolute(folder), .progress = show_progress},
                      &wheels))
        return false;
    print_answer("torch %s is in %s, with all that it needs: %zu wheels.", build_text(plan.choice),
                 folder, wheels.count);
    print_next_step(&plan, folder);
    return true;
}
