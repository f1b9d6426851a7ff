/*
 * Frees what the service holds of a spawned world that has ended, so that a job can spawn without end.
 *
 * A rank may still ask for the data of a child that has just ended, so the head retires a world only when
 * ENDED_KEPT others have ended after it. What stays is enough to name the world in a collective.
 */
#include "pmi/retire.h"

#include <stdlib.h>

enum { ENDED_KEPT = 64 };

void retire_proc_gone(struct service *service, uint32_t proc)
{
    struct view *view = service_view(service, proc);
    if (service->config.node != HEAD || !view->world->index || ++view->gone < view->world->size)
        return;
    put_u32(&service->ended, view->world->index);
    if (service->ended.size <= ENDED_KEPT * sizeof(uint32_t))
        return;
    struct buffer message = {0};
    put_u8(&message, TOPIC_RETIRE);
    put_raw(&message, service->ended.data, sizeof(uint32_t));
    buffer_consume(&service->ended, sizeof(uint32_t));
    service_from_parent(service, contents(&message));
    buffer_free(&message);
}

void retire_on_message(struct service *service, struct reader body)
{
    uint32_t index = get_u32(&body);
    /* Only a node that lags far behind with its orders can have yet to learn the world. It keeps the view. */
    if (body.bad || index >= service->view_count || service->views[index]->retired)
        return;
    struct view *view = service->views[index];
    for (uint32_t i = 0; i < view->world->size; i++)
        service_gone(service, view->world->first + i);
    view->retired = true;
    store_forget(service, view->world);
    view_trim(view);
}
