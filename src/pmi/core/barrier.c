/*
 * The barrier behind every collective. Its description names it on all nodes: a kind, a name, and the
 * members as sorted, merged ranges of procs.
 *
 * Each node counts the members in its subtree that have neither arrived nor gone, and at zero reports the
 * arrivals to its parent. The head's release goes to all nodes. A rank can enter again only after that has
 * passed every node above it, so successive barriers need no numbers.
 */
#include <stdlib.h>
#include <string.h>

#include "pmi/core/internal.h"

enum mark { OUTSIDE, AWAITED, NOT_AWAITED, ARRIVED };

struct barrier {
    struct barrier *next;
    struct buffer description;
    struct reader members; /* within the description */
    uint32_t first, span;  /* the procs that `marks` covers */
    uint8_t *marks;
    uint32_t awaited;
    bool reported;
    struct buffer arrivals; /* procs */
};

void barrier_put_members(struct buffer *members, struct range *ranges, uint32_t count)
{
    count = ranges_merge(ranges, count);
    for (uint32_t i = 0; i < count; i++) {
        put_u32(members, ranges[i].first);
        put_u32(members, ranges[i].count);
    }
}

static struct buffer describe(enum collective kind, const char *name, struct reader members)
{
    struct buffer description = {0};
    put_u8(&description, kind);
    put_string(&description, name);
    put_raw(&description, members.data, members.size);
    return description;
}

static struct buffer describe_world(const struct world *world)
{
    struct buffer description = describe(BARRIER_PMI, "", NOTHING);
    barrier_put_members(&description, &(struct range){world->first, world->size}, 1);
    return description;
}

static struct reader members_of(struct reader description)
{
    get_u8(&description);
    get_string(&description);
    return description;
}

static struct range get_range(struct reader *members)
{
    uint32_t first = get_u32(members);
    return (struct range){first, get_u32(members)};
}

static bool is_member(struct reader description, uint32_t proc)
{
    for (struct reader members = members_of(description); members.size;) {
        struct range range = get_range(&members);
        if (proc - range.first < range.count)
            return true;
    }
    return false;
}

/* The world whose PMI barrier this is, or NULL. */
static struct view *world_of(const struct service *service, struct reader description)
{
    struct reader members = members_of(description);
    uint32_t first = get_u32(&members);
    return !members.bad && get_u8(&description) == BARRIER_PMI ? service_view(service, first) : NULL;
}

static struct barrier *find(const struct service *service, struct reader description)
{
    struct barrier *barrier = service->barriers;
    while (barrier && (barrier->description.size != description.size ||
                       memcmp(barrier->description.data, description.data, description.size) != 0))
        barrier = barrier->next;
    return barrier;
}

static void count(const struct service *service, struct barrier *barrier)
{
    barrier->awaited = 0;
    for (struct reader members = barrier->members; members.size;) {
        struct range range = get_range(&members);
        for (uint32_t proc = range.first; proc < range.first + range.count; proc++) {
            uint8_t *mark = &barrier->marks[proc - barrier->first];
            if (*mark == ARRIVED)
                continue;
            /* The head waits for all, also for a node that is between two parents. */
            bool ours = service->config.node == HEAD || service->hooks.below(service_node(service, proc));
            *mark = ours && service->proc_states[proc] == ALIVE ? AWAITED : NOT_AWAITED;
            barrier->awaited += *mark == AWAITED;
        }
    }
}

/* NULL if the description is malformed, or the barrier can never pass. */
static struct barrier *find_or_create(struct service *service, struct reader description)
{
    const struct view *view = world_of(service, description);
    if (view && view->broken)
        return NULL;
    struct barrier *barrier = find(service, description);
    if (barrier)
        return barrier;
    struct reader members = members_of(description);
    uint32_t first = NONE, end = 0;
    do {
        struct range range = get_range(&members);
        if (!range.count || range.first < end || (uint64_t)range.first + range.count > service->proc_count)
            return NULL;
        first = LESSER(first, range.first);
        end = range.first + range.count;
    } while (members.size);

    barrier = mem_new(1, sizeof *barrier);
    put_raw(&barrier->description, description.data, description.size);
    barrier->members = members_of(contents(&barrier->description));
    barrier->first = first;
    barrier->span = end - first;
    barrier->marks = mem_new(barrier->span, 1);
    barrier->next = service->barriers;
    service->barriers = barrier;
    count(service, barrier);
    return barrier;
}

static void destroy(struct service *service, struct barrier *barrier)
{
    struct barrier **at = &service->barriers;
    while (*at != barrier)
        at = &(*at)->next;
    *at = barrier->next;
    buffer_free(&barrier->description);
    buffer_free(&barrier->arrivals);
    free(barrier->marks);
    free(barrier);
}

void barriers_free(struct service *service)
{
    while (service->barriers)
        destroy(service, service->barriers);
}

static enum mark mark_of(const struct barrier *barrier, uint32_t proc)
{
    return proc - barrier->first < barrier->span ? barrier->marks[proc - barrier->first] : OUTSIDE;
}

static void arrive(struct barrier *barrier, uint32_t proc)
{
    enum mark mark = mark_of(barrier, proc);
    if (mark == OUTSIDE || mark == ARRIVED)
        return;
    barrier->awaited -= mark == AWAITED;
    barrier->marks[proc - barrier->first] = ARRIVED;
    put_u32(&barrier->arrivals, proc);
}

void barrier_on_release(struct service *service, struct reader body)
{
    struct reader description = get_bytes(&body), context = get_raw(&body, 4);
    bool left_barrier = get_u8(&body);
    if (body.bad)
        return;
    store_absorb(service, body, false);
    struct view *view = world_of(service, description);
    if (view && left_barrier)
        view->broken = true;
    struct barrier *barrier = find(service, description);
    if (!barrier)
        return;
    for (struct pending_request *request = service->requests, *next; request; request = next) {
        next = request->next;
        if (request->barrier == barrier && request->call.client && request->call.client->rank)
            request->call.client->rank->passed_barrier = true;
        if (request->barrier == barrier)
            request_finish(service, request->ticket, left_barrier ? MISSING : DONE, context);
    }
    destroy(service, barrier);
}

static void release(struct service *service, struct reader description, bool left_barrier)
{
    struct buffer body = {0}, message = {0};
    put_bytes(&body, description.data, description.size);
    put_u32(&body, ++service->contexts);
    put_u8(&body, left_barrier);
    put_u8(&message, TOPIC_RELEASE);
    put_raw(&message, body.data, body.size);
    store_spread(service, &message);
    barrier_on_release(service, contents(&body));
    buffer_free(&body);
}

static void conclude(struct service *service, const struct barrier *barrier)
{
    const uint8_t *leaver = memchr(barrier->marks, NOT_AWAITED, barrier->span);
    bool anybody_waits = false;
    for (struct reader arrivals = contents(&barrier->arrivals); arrivals.size && !anybody_waits;)
        anybody_waits = service->proc_states[get_u32(&arrivals)] == ALIVE;
    if (!leaver || !anybody_waits ||
        service->hooks.left_barrier(barrier->first + (uint32_t)(leaver - barrier->marks)))
        release(service, contents(&barrier->description), leaver != NULL);
}

/* May free the barrier. */
static void advance(struct service *service, struct barrier *barrier)
{
    if (barrier->awaited || barrier->reported)
        return;
    barrier->reported = true;
    if (service->config.node == HEAD) {
        conclude(service, barrier);
        return;
    }
    struct buffer message = {0};
    put_u8(&message, TOPIC_ARRIVE);
    put_bytes(&message, barrier->description.data, barrier->description.size);
    put_bytes(&message, barrier->arrivals.data, barrier->arrivals.size);
    store_spread(service, &message);
}

void barrier_on_arrive(struct service *service, struct reader body)
{
    struct reader description = get_bytes(&body), arrivals = get_bytes(&body);
    store_absorb(service, body, true);
    struct barrier *barrier = body.bad ? NULL : find_or_create(service, description);
    if (!barrier)
        return;
    while (arrivals.size >= 4)
        arrive(barrier, get_u32(&arrivals));
    advance(service, barrier);
}

static void withdraw(struct service *service, struct barrier *barrier, uint32_t proc)
{
    if (!barrier || mark_of(barrier, proc) != ARRIVED)
        return;
    struct buffer kept = {0}, message = {0};
    for (struct reader arrivals = contents(&barrier->arrivals); arrivals.size;) {
        uint32_t other = get_u32(&arrivals);
        if (other != proc)
            put_u32(&kept, other);
    }
    buffer_free(&barrier->arrivals);
    barrier->arrivals = kept;
    barrier->marks[proc - barrier->first] = AWAITED;
    barrier->awaited++;
    put_u8(&message, TOPIC_WITHDRAW);
    put_u32(&message, proc);
    put_raw(&message, barrier->description.data, barrier->description.size);
    if (barrier->reported && service->config.node != HEAD)
        service->hooks.send_up(contents(&message));
    barrier->reported = false;
    buffer_free(&message);
}

void barrier_on_withdraw(struct service *service, struct reader body)
{
    uint32_t proc = get_u32(&body);
    if (service_proc_state(service, proc) == ALIVE)
        withdraw(service, find(service, body), proc);
}

void barrier_give_up(struct service *service, const struct pending_request *request)
{
    if (service->proc_states[request->rank->proc] == ALIVE)
        withdraw(service, request->barrier, request->rank->proc);
    request_finish(service, request->ticket, TIMED_OUT, NOTHING);
}

static void enter(const struct call *call, finisher *finish, struct buffer description, uint64_t timeout)
{
    struct service *service = call->client->service;
    uint32_t proc = call->client->rank->proc;
    /* A rank's child may outlive it and still hold its connection. */
    bool welcome = service->proc_states[proc] == ALIVE && is_member(contents(&description), proc);
    struct barrier *barrier = welcome ? find_or_create(service, contents(&description)) : NULL;
    buffer_free(&description);
    if (!barrier) {
        finish(call, REFUSED, NOTHING);
        return;
    }
    struct pending_request *request = request_hold(call, finish);
    request->barrier = barrier;
    request->timeout = timeout;
    arrive(barrier, proc);
    advance(service, barrier);
}

void barrier_enter(const struct call *call, finisher *finish, enum collective kind, const char *name,
                   struct reader members, uint64_t timeout)
{
    enter(call, finish, describe(kind, name, members), timeout);
}

void barrier_enter_world(const struct call *call, finisher *finish)
{
    enter(call, finish, describe_world(call->client->rank->view->world), 0);
}

void barriers_proc_gone(struct service *service, uint32_t proc)
{
    for (struct barrier *barrier = service->barriers, *next; barrier; barrier = next) {
        next = barrier->next;
        if (mark_of(barrier, proc) != AWAITED)
            continue;
        barrier->marks[proc - barrier->first] = NOT_AWAITED;
        barrier->awaited--;
        advance(service, barrier);
    }
}

/*
 * Those who already wait are let go by the head, not by their own node: news of the failure may have
 * overtaken the release of a barrier that did pass.
 */
void barriers_break(struct service *service, struct view *view)
{
    if (service->config.node == HEAD && !view->broken) {
        struct buffer description = describe_world(view->world);
        release(service, contents(&description), true);
        buffer_free(&description);
    }
    view->broken = true;
}

void barriers_recount(struct service *service)
{
    for (struct barrier *barrier = service->barriers, *next; barrier; barrier = next) {
        next = barrier->next;
        count(service, barrier);
        barrier->reported = barrier->reported && !barrier->awaited;
        advance(service, barrier);
    }
}

struct reader service_slow_barrier(struct service *service, uint64_t timeout)
{
    for (const struct pending_request *request = service->requests; request; request = request->next)
        if (request->barrier && request->call.client && request->since &&
            service->now - request->since >= timeout)
            return contents(&request->barrier->description);
    return ABSENT;
}

bool service_is_missing(const struct service *service, struct reader barrier, uint32_t proc)
{
    const struct barrier *entered = find(service, barrier);
    return service_rank(service, proc) && service->proc_states[proc] == ALIVE && is_member(barrier, proc) &&
           (!entered || mark_of(entered, proc) != ARRIVED);
}

bool service_waits_after_start_up(const struct service *service, struct reader barrier, uint32_t proc)
{
    const struct rank *rank = service_rank(service, proc);
    return rank && rank->passed_barrier && service->proc_states[proc] == ALIVE && is_member(barrier, proc) &&
           !service_is_missing(service, barrier, proc);
}
