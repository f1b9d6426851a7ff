/*
 * The job's published names, which live on the head. A value is a PMIx VALUE, whoever published it.
 *
 *     publish    u8 once, then name and value for each entry
 *     lookup     u8 wait, then names. Its answer: world, rank, name and value for each
 *     unpublish  u8 whether others' entries go too, then names; none means all of the caller's
 *
 * An entry that is `once` goes with its first lookup. Several of those may queue under one name, as they
 * do when several Open MPI jobs connect to one port.
 */
#include <stdlib.h>
#include <string.h>

#include "pmi/core/internal.h"

enum { MAX_LOOKED_UP = 64, NAME_COST = 1 << 10 }; /* the cost also keeps the list short */

struct name {
    struct name *next;
    uint32_t proc;
    bool once;
    char *text;
    struct buffer value;
};

/* The oldest entry of that name, or the end of the list. */
static struct name **find(struct service *service, const char *text)
{
    struct name **at = &service->names;
    while (*at && !text_equal((*at)->text, text))
        at = &(*at)->next;
    return at;
}

static void drop(struct service *service, struct name **at)
{
    struct name *name = *at;
    *at = name->next;
    service->named -= NAME_COST + strlen(name->text) + name->value.size;
    free(name->text);
    buffer_free(&name->value);
    free(name);
}

void names_free(struct service *service)
{
    while (service->names)
        drop(service, &service->names);
}

static enum outcome publish(struct service *service, struct name added, const char *text, struct reader value)
{
    struct name **at = find(service, text);
    size_t cost = NAME_COST + strlen(text) + value.size;
    if (*at && !((*at)->once && added.once))
        return TAKEN;
    if (service->named + cost > MAX_NAMED)
        return REFUSED;
    service->named += cost;
    added.text = text_copy(text);
    put_raw(&added.value, value.data, value.size);
    while (*at)
        at = &(*at)->next;
    *at = mem_copy(&added, sizeof added);
    questions_wake(service, SPACE_NAME, 0, text);
    return DONE;
}

void names_on_publish(struct service *service, struct question *question)
{
    struct reader *body = &question->body;
    struct name name = {.proc = question->proc, .once = get_u8(body)};
    enum outcome outcome = service_view(service, name.proc) && body->size <= MAX_LINE ? DONE : REFUSED;
    while (outcome == DONE && body->size) {
        const char *text = get_string(body);
        struct reader value = get_bytes(body);
        outcome = body->bad ? REFUSED : publish(service, name, text, value);
    }
    question_answer(service, question, outcome, NOTHING);
}

static void take(struct service *service, const char *text, struct buffer *found)
{
    struct name **at = find(service, text), *name = *at;
    if (!name)
        return;
    const struct world *world = service_view(service, name->proc)->world;
    put_u32(found, world->index);
    put_u32(found, name->proc - world->first);
    put_string(found, text);
    put_bytes(found, name->value.data, name->value.size);
    if (name->once)
        drop(service, at);
}

void names_on_lookup(struct service *service, struct question *question)
{
    /* A lost node withdraws no question, and its ranks must not take a name that is read once. */
    if (service_proc_state(service, question->proc) == FAILED) {
        question_answer(service, question, REFUSED, NOTHING);
        return;
    }
    bool wait = get_u8(&question->body);
    struct reader names = question->body;
    for (uint32_t count = 1; names.size; count++) {
        const char *text = get_string(&names);
        if (names.bad || count > MAX_LOOKED_UP)
            question_answer(service, question, REFUSED, NOTHING);
        else if (*find(service, text))
            continue;
        else if (wait)
            question_park(service, question, SPACE_NAME, 0, text);
        else
            question_answer(service, question, MISSING, NOTHING);
        return;
    }
    struct buffer found = {0};
    for (names = question->body; names.size;)
        take(service, get_string(&names), &found);
    question_answer(service, question, DONE, contents(&found));
    buffer_free(&found);
}

/* NULL is any name, and NONE any owner. */
static bool unpublish(struct service *service, const char *text, uint32_t owner)
{
    size_t before = service->named;
    for (struct name **at = &service->names; *at;)
        if ((owner == NONE || owner == (*at)->proc) && (!text || text_equal((*at)->text, text)))
            drop(service, at);
        else
            at = &(*at)->next;
    return service->named < before;
}

void names_on_unpublish(struct service *service, struct question *question)
{
    struct reader *body = &question->body;
    uint32_t owner = get_u8(body) ? NONE : question->proc;
    bool found = !body->size && !body->bad;
    if (found)
        unpublish(service, NULL, owner);
    while (body->size)
        found = unpublish(service, get_string(body), owner) || found;
    question_answer(service, question, found ? DONE : MISSING, NOTHING);
}
