#include "files/head/fetch_write.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/task.h"
#include "files/head/fetch_folder.h"
#include "files/head/fetch_plan.h"
#include "files/head/internal.h"
#include "files/head/moves.h"
#include "files/head/stage_resume.h"
#include "files/wire/fetch.h"

enum { LEDGER_PART = 64 << 10 };

static void tell(enum storer_message kind, uint32_t node, const char *text, size_t size)
{
    struct buffer body = {0};
    if (text)
        put_string(&body, text);
    else
        put_u32(&body, (uint32_t)size);
    task_send(&(struct frame){MSG_HELPER, node, kind, reader_of(body.data, body.size)});
    buffer_free(&body);
}

static void tell_of_detour(enum detour detour, const char *path)
{
    tell(STORER_DETOUR, detour, path, 0);
}

static void tell_of_backup(const char *path)
{
    tell_of_detour(DETOUR_SET_ASIDE, path);
}

static void take(struct fetch_store *store, struct frame *frame)
{
    if (frame->tag == FETCH_END) {
        const char *problem = get_string(&frame->body);
        bool whole = fetch_store_end(store, frame->node, !*problem);
        tell(whole ? STORER_WHOLE : STORER_FAILED, frame->node, *problem ? problem : "not all has come", 0);
        tell(STORER_TOOK, frame->node, NULL, 0);
        return;
    }
    char *problem = fetch_store_write(store, frame->node, frame->body);
    if (problem)
        tell(STORER_FAILED, frame->node, problem, 0);
    tell(STORER_TOOK, frame->node, NULL, frame->body.size);
    free(problem);
}

/* These two return NULL, or a message to free. */

static char *set_apart(struct fetch_store *store, bool all)
{
    struct private_folder *folder = &store->folder;
    bool good = true, any = false;
    for (uint32_t node = 0; good && node < store->node_count; node++)
        if (store->senders[node].tree && (!fetch_store_end(store, node, false) || all))
            good = private_folder_set_apart(folder, store->senders[node].tree, &any);
    char *problem = good ? NULL : text_format("cannot write %s: %s", folder->base, strerror(errno));
    char *apart = fetch_folder_join(folder->base, folder->trees);
    if (any)
        tell(STORER_APART, HEAD, apart, 0);
    free(apart);
    return problem;
}

static char *place(struct fetch_store *store, struct ledger *ledger, bool *half_moved)
{
    struct buffer moves = {0};
    char *problem = fetch_plan(store, ledger, files_head.world, &moves, tell_of_detour);
    if (!problem && moves.size && !private_folder_make(&store->folder, store->job))
        problem = text_format("cannot write %s: %s", store->folder.base, strerror(errno));
    if (!problem && moves.size) {
        tell(STORER_MOVING, HEAD, "", 0);
        problem = moves_commit(&store->folder, reader_of(moves.data, moves.size));
        *half_moved = !problem && (problem = moves_make(&store->folder, reader_of(moves.data, moves.size),
                                                        tell_of_backup));
    }
    buffer_free(&moves);
    return problem;
}

static void send_ledger(struct fetch_store *store, struct ledger *ledger)
{
    struct buffer part = {0};
    fetch_plan_note_stamps(store, ledger);
    put_ledger_writers(&part, ledger);
    for (uint32_t i = 0; i < ledger->count; i++) {
        if (stage_resume_needs(&ledger->entries[i]))
            put_ledger_entry(&part, &ledger->entries[i]);
        if (part.size >= LEDGER_PART)
            task_post(STORER_LEDGER, &part);
    }
    task_post(STORER_LEDGER, &part);
}

void fetch_write_main(void *context)
{
    const struct storer_set *set = context;
    const struct plan *plan = files_head.plan;
    bool last = set->number == LAST_SET, half_moved = false, ordered;
    task_die_if_left_hanging(-1, plan->settings.start_timeout);
    struct fetch_store store =
        fetch_store_open(plan->fetch, &files_head.attempt->job, files_head.hosts, plan->host_count + 1);
    struct frame frame;
    umask(0);
    while ((ordered = task_receive(&frame)) && frame.type == MSG_FETCH)
        take(&store, &frame);
    if (ordered)
        task_set_own_patience((uint64_t)SYNC_PATIENCE * plan->settings.start_timeout);
    bool complete = ordered && frame.tag == STORER_PLACE;
    struct ledger ledger = complete ? get_ledger(files_ledger()) : (struct ledger){0};
    ledger.lacks_a_set = set->was_half_moved;
    char *problem = ordered && last ? set_apart(&store, !complete) : NULL;
    if (complete && !problem)
        problem = place(&store, &ledger, &half_moved);
    if (complete && !problem && (!last || plan->settings.on_failure == FAILURE_RESTART))
        send_ledger(&store, &ledger);
    if (ordered)
        tell(STORER_DONE, half_moved, problem ? problem : "", 0);
    char *base = text_copy(store.folder.base);
    fetch_store_close(&store, half_moved);
    if (!plan->fetch_given)
        file_rmdir(base);
    ledger_free(&ledger);
    free(problem);
    free(base);
}
