#include "launcher/warm.h"

#include "agent/master.h"
#include "agent/shell.h"
#include "base/file.h"
#include "launcher/registry.h"

void warm_keep(const struct plan *plan)
{
    char *directory = registry_directory();
    if (directory)
        shell_keep_warm(directory, plan->keep_warm);
    else if (plan->settings.verbose)
        complain("--keep-warm: no private directory is usable, so connections are not kept");
}

struct strings warm_close(bool only_tell)
{
    struct strings all = registry_list("", false), masters = {0};
    for (uint32_t i = 0; i < all.count; i++) {
        bool master = text_starts(text_base_name(all.items[i]), WARM_PREFIX);
        if (master && (only_tell || master_retire(all.items[i])))
            strings_add(&masters, all.items[i]);
        /* Trying a job's socket clears it if it is stale. */
        int fd = master || only_tell ? -1 : registry_connect(all.items[i]);
        file_close(&fd);
    }
    strings_free(&all);
    return masters;
}
