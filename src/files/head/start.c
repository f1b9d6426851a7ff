/* The calls of files/head.h that come before a transfer, or serve both directions. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "files/head/fetch_folder.h"
#include "files/head/internal.h"
#include "files/head/ship.h"
#include "files/head/stage_list.h"

struct files_head files_head;

int files_list(struct plan *plan)
{
    if (plan->settings.ship)
        return ship_build(plan);
    return stage_list_add_given(plan) && stage_list_add_programs(plan) ? 0 : STATUS_USAGE;
}

/* A week's results must not be the first to show that the DIR of --fetch is of no use. */
bool files_try_folders(const struct attempt *attempt)
{
    const struct plan *plan = attempt->plan;
    bool *tried = mem_new(plan->host_count, sizeof *tried), good = true, each = strstr(plan->fetch, "%h");
    for (uint32_t app = 0, rank = 0; app < plan->app_count; app++)
        for (uint32_t i = 0; good && i < plan->apps[app].count; i++) {
            uint32_t host = attempt->hosts[each ? rank++ : 0];
            if (tried[host])
                continue;
            tried[host] = true;
            char *folder = fetch_folder_of(plan->fetch, plan->hosts[host].host.name);
            good = fetch_folder_try(folder, &attempt->job);
            if (!good)
                complain("--fetch: cannot write in %s: %s", folder, strerror(errno));
            free(folder);
        }
    free(tried);
    return good;
}

void files_start(const struct attempt *attempt, const struct host *hosts, const struct files_hooks *hooks)
{
    files_head = (struct files_head){attempt, attempt->plan, hosts, hooks};
}

void files_put_progress(struct buffer *line)
{
    stage_send_put_progress(line);
    if (!line->size)
        fetch_put_progress(line);
}
