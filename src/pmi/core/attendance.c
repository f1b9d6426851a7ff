/*
 * Tells the head which worlds have begun MPI, and what it must know of a rank that ends.
 *
 * MPICH 5 waits for a node's other ranks in shared memory, where no barrier of ours can notice that one has
 * left. So once a world has begun, any of its ranks that ends without having begun has failed.
 */
#include "pmi/core/internal.h"

static void tell_head(struct service *service, enum topic topic, uint32_t proc, struct reader body)
{
    question_post(service, topic, HEAD, &(struct question){.node = service->config.node, .proc = proc}, body);
}

void attendance_begin(const struct client *client)
{
    struct view *view = client->rank->view;
    if (view->begun)
        return;
    tell_head(client->service, TOPIC_BEGUN, client->rank->proc, NOTHING);
    view->begun = true;
}

/* It waits for the rank's exit, so that a status other than 0 is heard first. */
void attendance_judge(struct service *service, uint32_t proc)
{
    struct view *view = service_view(service, proc);
    uint32_t number = proc - view->world->first;
    if (!view->begun || !view->skipped || !view->skipped[number] || service->proc_states[proc] == ALIVE)
        return;
    view->skipped[number] = false;
    service->hooks.left_barrier(proc);
}

void attendance_on_begun(struct service *service, struct question *question)
{
    struct view *view = service_view(service, question->proc);
    if (!view || view->begun || service->config.node != HEAD)
        return;
    view->begun = true;
    for (uint32_t i = 0; view->skipped && i < view->world->size; i++)
        attendance_judge(service, view->world->first + i);
}

void attendance_on_skipped(struct service *service, struct question *question)
{
    struct view *view = service_view(service, question->proc);
    if (!view || service->config.node != HEAD)
        return;
    if (!view->skipped)
        view->skipped = mem_new(view->world->size, sizeof *view->skipped);
    view->skipped[question->proc - view->world->first] = true;
    attendance_judge(service, question->proc);
}

void attendance_on_last_blob(struct service *service, struct question *question)
{
    store_keep(service, SPACE_FAR, question->proc, "", question->body);
}

void service_leaving(struct service *service, uint32_t proc)
{
    struct rank *rank = service_rank(service, proc);
    if (!rank || rank->left)
        return;
    rank->left = true;
    struct reader blob = store_get(service, SPACE_FAR, proc, "");
    if (!rank->began)
        tell_head(service, TOPIC_SKIPPED, proc, NOTHING);
    else if (!blob.bad && service->config.node != HEAD)
        tell_head(service, TOPIC_LAST_BLOB, proc, blob);
}
