/* Finds the world, the node and the local record of a proc, and frees those records. */
#include <stdlib.h>

#include "pmi/core/internal.h"

static int compare_view(const void *proc, const void *element)
{
    const struct world *world = (*(struct view *const *)element)->world;
    uint32_t wanted = *(const uint32_t *)proc;
    return wanted < world->first ? -1 : wanted - world->first >= world->size;
}

struct view *service_view(const struct service *service, uint32_t proc)
{
    if (proc >= service->proc_count)
        return NULL;
    return *(struct view **)bsearch(&proc, service->views, service->view_count, sizeof(void *), compare_view);
}

uint32_t service_node(const struct service *service, uint32_t proc)
{
    const struct view *view = service_view(service, proc);
    return view ? view->world->nodes[proc - view->world->first] : NONE;
}

enum proc_state service_proc_state(const struct service *service, uint32_t proc)
{
    return proc < service->proc_count ? service->proc_states[proc] : ALIVE;
}

static int compare_rank(const void *proc, const void *element)
{
    uint32_t wanted = *(const uint32_t *)proc, found = ((const struct rank *)element)->proc;
    return wanted < found ? -1 : wanted > found;
}

struct rank *service_rank(const struct service *service, uint32_t proc)
{
    const struct view *view = service_view(service, proc);
    if (!view || !view->rank_count)
        return NULL;
    return bsearch(&proc, view->ranks, view->rank_count, sizeof *view->ranks, compare_rank);
}

void view_trim(struct view *view)
{
    if (!view->retired || view->users)
        return;
    for (uint32_t i = 0; i < view->rank_count; i++) {
        free(view->ranks[i].cpus);
        free(view->ranks[i].locality);
    }
    free(view->ranks);
    free(view->name);
    free(view->mapping);
    strings_free(&view->commands);
    strings_free(&view->directories);
    free(view->skipped);
    *view = (struct view){
        .world = view->world, .node_count = view->node_count, .broken = view->broken, .retired = true};
}

void rank_release(const struct rank *rank)
{
    rank->view->users--;
    view_trim(rank->view);
}

char *pmi_world_name(const struct service *service, uint32_t index)
{
    return text_format("mpilite_%s_%u", service->config.job, index);
}
