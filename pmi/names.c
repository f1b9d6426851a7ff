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
#include "pmi/internal.h"

#include <string.h>

enum { MAX_LOOKED_UP = 64, NAME_COST = 64 };

struct entry {
    uint32_t proc, serial;
    bool once;
    struct reader value;
};

static void put_entry(struct buffer *entries, struct entry entry)
{
    put_u32(entries, entry.proc);
    put_u32(entries, entry.serial);
    put_u8(entries, entry.once);
    put_bytes(entries, entry.value.data, entry.value.size);
}

/* Skips what was published before its owner unpublished everything. */
static bool next_entry(const struct service *service, struct reader *entries, struct entry *entry)
{
    while (entries->size) {
        entry->proc = get_u32(entries);
        entry->serial = get_u32(entries);
        entry->once = get_u8(entries);
        entry->value = get_bytes(entries);
        struct reader last = table_get(&service->withdrawals, reader_of(&entry->proc, sizeof entry->proc));
        if (entry->serial > get_u32(&last))
            return true;
    }
    return false;
}

static struct reader entries_of(const struct service *service, const char *name)
{
    return table_get(&service->names, reader_of(name, strlen(name)));
}

static bool first_entry(const struct service *service, const char *name, struct entry *entry)
{
    struct reader entries = entries_of(service, name);
    return next_entry(service, &entries, entry);
}

static void replace(struct service *service, const char *name, struct reader entries)
{
    struct reader key = reader_of(name, strlen(name)), old = entries_of(service, name);
    if (old.size)
        service->named -= NAME_COST + key.size + old.size;
    if (entries.size) {
        service->named += NAME_COST + key.size + entries.size;
        table_set(&service->names, key, entries);
    } else {
        table_remove(&service->names, key);
    }
}

static enum outcome publish(struct service *service, const char *name, struct entry added)
{
    struct entry entry;
    if (first_entry(service, name, &entry) && !(entry.once && added.once))
        return TAKEN;
    if (service->named + added.value.size > MAX_NAMED)
        return REFUSED;
    struct buffer entries = {0};
    for (struct reader old = entries_of(service, name); next_entry(service, &old, &entry);)
        put_entry(&entries, entry);
    put_entry(&entries, added);
    replace(service, name, contents(&entries));
    buffer_free(&entries);
    store_wake(service, SPACE_NAME, 0, name);
    return DONE;
}

void names_on_publish(struct service *service, struct question *question)
{
    struct reader *body = &question->body;
    struct entry entry = {.proc = question->proc, .once = get_u8(body)};
    enum outcome outcome = service_view(service, entry.proc) && body->size <= MAX_LINE ? DONE : REFUSED;
    while (outcome == DONE && body->size) {
        const char *name = get_string(body);
        entry.value = get_bytes(body);
        entry.serial = ++service->name_serial;
        outcome = body->bad ? REFUSED : publish(service, name, entry);
    }
    question_answer(service, question, outcome, NOTHING);
}

static void take(struct service *service, const char *name, struct buffer *found)
{
    struct reader entries = entries_of(service, name);
    struct entry entry;
    if (!next_entry(service, &entries, &entry))
        return;
    const struct world *world = service_view(service, entry.proc)->world;
    put_u32(found, world->index);
    put_u32(found, entry.proc - world->first);
    put_string(found, name);
    put_bytes(found, entry.value.data, entry.value.size);
    if (entry.once)
        replace(service, name, entries);
}

void names_on_lookup(struct service *service, struct question *question)
{
    bool wait = get_u8(&question->body);
    struct reader names = question->body;
    for (uint32_t count = 1; names.size; count++) {
        const char *name = get_string(&names);
        struct entry entry;
        if (names.bad || count > MAX_LOOKED_UP) {
            question_answer(service, question, REFUSED, NOTHING);
            return;
        }
        if (first_entry(service, name, &entry))
            continue;
        struct buffer key = store_key(SPACE_NAME, 0, name);
        if (wait)
            question_park(service, question, contents(&key));
        else
            question_answer(service, question, MISSING, NOTHING);
        buffer_free(&key);
        return;
    }
    struct buffer found = {0};
    for (names = question->body; names.size;)
        take(service, get_string(&names), &found);
    question_answer(service, question, DONE, contents(&found));
    buffer_free(&found);
}

static bool unpublish(struct service *service, const char *name, uint32_t owner)
{
    struct buffer kept = {0};
    struct entry entry;
    bool found = false;
    for (struct reader entries = entries_of(service, name); next_entry(service, &entries, &entry);)
        if (owner == NOBODY || owner == entry.proc)
            found = true;
        else
            put_entry(&kept, entry);
    replace(service, name, contents(&kept));
    buffer_free(&kept);
    return found;
}

void names_on_unpublish(struct service *service, struct question *question)
{
    struct reader *body = &question->body;
    uint32_t owner = get_u8(body) ? NOBODY : question->proc;
    bool found = !body->size && !body->bad;
    if (found) {
        struct buffer last = {0};
        put_u32(&last, service->name_serial);
        table_set(&service->withdrawals, reader_of(&owner, sizeof owner), contents(&last));
        buffer_free(&last);
    }
    while (body->size)
        found = unpublish(service, get_string(body), owner) || found;
    question_answer(service, question, found ? DONE : MISSING, NOTHING);
}
