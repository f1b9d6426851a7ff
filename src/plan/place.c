#include "plan/place.h"

#include <stdlib.h>
#include <string.h>

#include "plan/hostfile.h"

/* The most ranks that a host may have. */
static uint32_t limit(const struct plan_host *host, bool oversubscribe)
{
    if (!oversubscribe || !host->slots)
        return host->slots;
    return host->max_slots ? host->max_slots : UINT32_MAX;
}

/* A walk round a list of lines: first over the free slots, then as often as it takes. */
struct walk {
    const struct lines *lines;
    struct line *open; /* the lines that may still take a rank, so that a round costs what it places */
    uint32_t count, at, used, kept;
    bool wrapped;
};

/* `seen` is all false, before and after. */
static void walk_start(struct walk *walk, const struct plan *plan, bool *seen)
{
    walk->open = mem_resize(walk->open, walk->lines->count, sizeof *walk->open);
    walk->count = 0;
    for (uint32_t i = 0; i < walk->lines->count; i++) {
        struct line line = walk->lines->items[i];
        const struct plan_host *host = &plan->hosts[line.host];
        enum deal deal = plan->layout->mapping;
        if (seen[line.host] || !host->slots)
            continue;
        line.slots = deal == DEAL_LINES ? LESSER(line.slots, host->slots) : place_turn(deal, host);
        walk->open[walk->count++] = line;
        seen[line.host] = deal != DEAL_LINES;
    }
    for (uint32_t i = 0; i < walk->count; i++)
        seen[walk->open[i].host] = false;
}

static uint32_t walk_next(struct walk *walk, const struct plan *plan, const uint32_t *load, bool *seen)
{
    const struct layout *layout = plan->layout;
    if (!walk->open)
        walk_start(walk, plan, seen);
    while (walk->count) {
        for (; walk->at < walk->count; walk->at++, walk->used = 0) {
            struct line line = walk->open[walk->at];
            const struct plan_host *host = &plan->hosts[line.host];
            bool beyond = walk->wrapped &&
                          (!layout->no_oversubscribe || (!plan->queue && place_lacks_hardware(plan, host)));
            if (load[line.host] >= limit(host, beyond))
                continue;
            if (walk->used++ < line.slots)
                return line.host;
            walk->open[walk->kept++] = line;
        }
        walk->count = walk->kept;
        walk->at = walk->kept = 0;
        if (!walk->wrapped && (layout->mapping == DEAL_LINES || !walk->count)) {
            walk->wrapped = true;
            walk_start(walk, plan, seen);
        }
    }
    return NO_HOST;
}

/* Places the ranks as if no host were lost. Returns how many found room. */
static uint32_t place_apps(const struct plan *plan, uint32_t *load, uint32_t *hosts)
{
    bool *seen = mem_new(plan->host_count, sizeof *seen), room = true;
    struct walk job = {.lines = &plan->layout->all.lines};
    uint32_t rank = 0;
    for (uint32_t app = 0; app < plan->app_count && room; app++) {
        struct walk own = {.lines = &plan->layout->own[app]};
        for (uint32_t i = 0; i < plan->apps[app].count && room; i++) {
            uint32_t host = walk_next(own.lines->count ? &own : &job, plan, load, seen);
            if ((room = host != NO_HOST))
                load[hosts[rank++] = host]++;
        }
        free(own.open);
    }
    free(job.open);
    free(seen);
    return rank;
}

/*
 * Fills those of `hosts[0..count)` that are NO_HOST from the hosts of `lines`, or of the whole job if that
 * is NULL: free slots first, then evenly beyond them. Returns whether there was room for all.
 */
static bool fill(const struct plan *plan, const struct lines *lines, bool oversubscribe, uint32_t *load,
                 uint32_t *hosts, uint32_t count)
{
    uint32_t size = lines ? lines->count : plan->host_count, at = 0;
    uint32_t *pool = mem_new(size, sizeof *pool);
    for (uint32_t i = 0; i < size; i++)
        pool[i] = lines ? lines->items[i].host : i;
    for (uint32_t extra = 0; size && at < count;) {
        uint32_t kept = 0, next_extra = UINT32_MAX;
        for (uint32_t i = 0; i < size; i++) {
            uint32_t index = pool[i];
            const struct plan_host *host = &plan->hosts[index];
            uint32_t most = host->lost ? 0 : limit(host, oversubscribe),
                     now = LESSER(most, host->slots + extra);
            for (; at < count && (hosts[at] != NO_HOST || load[index] < now); at++)
                if (hosts[at] == NO_HOST)
                    load[hosts[at] = index]++;
            if (load[index] < most) {
                pool[kept++] = index;
                next_extra = LESSER(next_extra, load[index] + 1 - host->slots);
            }
        }
        size = kept;
        extra = next_extra;
    }
    free(pool);
    return at == count;
}

/* The other ranks stay where they are, near whatever they saved on their host's own disk. */
static bool move_from_lost_hosts(const struct plan *plan, uint32_t *load, uint32_t *hosts)
{
    uint32_t rank = 0;
    bool any = false;
    for (uint32_t app = 0; app < plan->app_count; rank += plan->apps[app++].count) {
        for (uint32_t i = rank; i < rank + plan->apps[app].count; i++)
            if (plan->hosts[hosts[i]].lost) {
                hosts[i] = NO_HOST;
                any = true;
            }
        if (any)
            fill(plan, &plan->layout->own[app], false, load, hosts + rank, plan->apps[app].count);
    }
    return !any || fill(plan, NULL, !plan->layout->no_oversubscribe, load, hosts, rank);
}

static char *no_room(const struct plan *plan, uint32_t count, const char *where)
{
    bool any = false;
    for (uint32_t i = 0; i < plan->host_count; i++)
        any |= !plan->hosts[i].lost;
    if (!any)
        return text_copy("every host is lost");
    return text_format("not enough slots for %u rank%s%s: %s forbids more", count, count == 1 ? "" : "s",
                       where, plan->layout->no_oversubscribe ? "--nooversubscribe" : "max_slots");
}

uint32_t *place_job(const struct plan *plan, char **error)
{
    uint32_t size = plan_size(plan);
    if (size > MAX_RANKS) {
        *error = text_format("more than %d ranks", MAX_RANKS);
        return NULL;
    }
    uint32_t *hosts = mem_new(size, sizeof *hosts), *load = mem_new(plan->host_count, sizeof *load);
    *error = NULL;
    if (!size || place_apps(plan, load, hosts) < size)
        *error = no_room(plan, size, "");
    else if (plan->layout->ranking)
        place_order(plan, hosts);
    if (!*error && !move_from_lost_hosts(plan, load, hosts))
        *error = no_room(plan, size, " on the hosts that are left");
    free(load);
    if (!*error)
        return hosts;
    free(hosts);
    return NULL;
}

/* Reads a list of hosts, and makes its lines name those of the job. */
static char *find_wanted(const struct plan *plan, const char *wanted, struct hostset *list)
{
    char *error = hostfile_parse_list(list, "host", wanted);
    bool alive = false;
    for (uint32_t i = 0; i < list->lines.count && !error; i++) {
        struct line *line = &list->lines.items[i];
        const struct host *host = &list->hosts[line->host].host;
        if ((line->host = hostset_find(&plan->layout->all, host)) == NO_HOST)
            error = text_format("host '%s' is not one of the job's hosts", host->name);
        else
            alive |= !plan->hosts[line->host].lost;
    }
    return error || alive ? error : text_format("host '%s' is lost", wanted);
}

/* Goes round the hosts for as long as any has room, and leaves the rest of `hosts` as it was. */
static void deal(const struct plan *plan, const struct lines *lines, uint32_t turn, uint32_t *load,
                 uint32_t *hosts, uint32_t count)
{
    uint32_t size = lines ? lines->count : plan->host_count;
    for (uint32_t at = 0, i = 0, idle = 0; at < count && idle++ < size; i = (i + 1) % size) {
        uint32_t index = lines ? lines->items[i].host : i;
        uint32_t most =
            plan->hosts[index].lost ? 0 : limit(&plan->hosts[index], !plan->layout->no_oversubscribe);
        for (uint32_t given = 0; given < turn && at < count && load[index] < most; given++, idle = 0)
            load[hosts[at++] = index]++;
    }
}

char *place_spawn(const struct plan *plan, const char *wanted, uint32_t count, uint32_t turn, uint32_t *load,
                  uint32_t *hosts)
{
    struct hostset list = {0};
    char *error = *wanted ? find_wanted(plan, wanted, &list) : NULL;
    for (uint32_t i = 0; i < count; i++)
        hosts[i] = NO_HOST;
    if (!error && turn)
        deal(plan, *wanted ? &list.lines : NULL, turn, load, hosts, count);
    if (!error &&
        !fill(plan, *wanted ? &list.lines : NULL, !plan->layout->no_oversubscribe, load, hosts, count)) {
        error = no_room(plan, count, " to spawn");
        for (uint32_t i = 0; i < count && hosts[i] != NO_HOST; i++)
            load[hosts[i]]--;
    }
    hostset_free(&list);
    return error;
}
