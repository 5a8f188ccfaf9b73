#include "cache/cache.h"
#include "cli/commands.h"
#include "cli/output.h"

bool cache_command(Strings action)
{
    const char *verb = action.items[0], *folder = cache_location();
    uint64_t bytes = 0;
    if (!has_word("dir size prune clean", verb))
        return fail(STATUS_USAGE, "cache takes dir, size, prune or clean, not '%s'", verb);
    if (!folder)
        return fail(STATUS_OTHER,
                    "there is no cache, since neither XDG_CACHE_HOME nor HOME is set");
    json_set_text(result(), "dir", folder);
    if (same(verb, "dir")) {
        print("%s", folder);
    } else if (same(verb, "size")) {
        json_set_number(result(), "bytes", (double)(bytes = tree_size(format("%s/", folder))));
        print("%s", format_size(bytes));
    } else {
        if (!cache_sweep(same(verb, "clean"), &bytes))
            return false;
        json_set_number(result(), "removed_bytes", (double)bytes);
        print("Removed %s from %s", format_size(bytes), folder);
    }
    return true;
}
