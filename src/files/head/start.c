/* The calls of files/head.h that come before a transfer, or serve both directions. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "files/head/fetch_folder.h"
#include "files/head/internal.h"
#include "files/head/private_folder.h"
#include "files/head/ship.h"
#include "files/head/stage_list.h"

struct files_head files_head;

static int stage_build(struct plan *plan)
{
    bool good = stage_list_add_given(plan);
    for (uint32_t i = 0; i < plan->app_count && good; i++)
        good = stage_list_add_program(&plan->apps[i]);
    return good ? 0 : STATUS_USAGE;
}

int files_list(struct plan *plan)
{
    int status = plan->settings.ship ? ship_build(plan) : stage_build(plan);
    return status || stage_list_close() ? status : STATUS_USAGE;
}

static bool try_folder(const struct plan *plan, const char *base, const char *below, const struct job *job)
{
    char *folder = fetch_folder_join(base, below);
    bool good = fetch_folder_try(folder, job);
    if (!good)
        complain("%s: cannot write in %s: %s", plan->command == COMMAND_RECOVER ? "--recover" : "--fetch",
                 folder, strerror(errno));
    free(folder);
    return good;
}

/* A week's results must not be the first to show that the DIR of --fetch is of no use. */
bool files_try_folders(const struct attempt *attempt)
{
    const struct plan *plan = attempt->plan;
    struct strings names = {0};
    char *base = fetch_folder_base(plan->fetch, &attempt->job);
    bool *tried = mem_new(plan->host_count, sizeof *tried), good = try_folder(plan, base, "", &attempt->job);
    for (uint32_t rank = 0; good && attempt->hosts && rank < plan_size(plan); rank++) {
        uint32_t host = attempt->hosts[rank];
        char *below =
            tried[host] ? NULL : fetch_folder_of(plan->fetch, &attempt->job, plan->hosts[host].host.name);
        good = !below || !*below || try_folder(plan, base, below, &attempt->job);
        tried[host] = true;
        free(below);
    }
    if (good && file_list(base, &names))
        private_folder_finish_abandoned(base, &names);
    strings_free(&names);
    free(tried);
    free(base);
    return good;
}

void files_start(const struct attempt *attempt, const struct host *hosts, const struct files_hooks *hooks)
{
    files_head = (struct files_head){attempt, attempt->plan, hosts, .hooks = hooks};
}

void files_note_world(const struct world *world)
{
    files_head.world = world;
}

struct reader files_ledger(void)
{
    const struct buffer *ledger = files_head.ledger.size ? &files_head.ledger : &files_head.attempt->ledger;
    return reader_of(ledger->data, ledger->size);
}

void files_take_ledger(struct buffer *ledger)
{
    buffer_free(&files_head.ledger);
    files_head.ledger = *ledger;
    *ledger = (struct buffer){0};
}

void files_warn(char *text)
{
    if (!files_head.plan->settings.quiet)
        files_head.hooks->say(text);
    free(text);
}

void files_put_progress(struct buffer *line)
{
    stage_send_put_progress(line);
    if (!line->size)
        fetch_put_progress(line);
}
