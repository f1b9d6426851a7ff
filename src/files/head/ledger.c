#include "files/head/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "base/wire.h"

static void wire_writer(struct wire wire, struct writer *writer)
{
    WIRE_NUMBER(wire, writer->attempt);
    WIRE_NUMBER(wire, writer->node);
    wire_text(wire, &writer->host);
    writer->range_count = wire_count(wire, writer->range_count, sizeof *writer->ranks);
    if (!wire.out)
        writer->ranks = mem_new(writer->range_count, sizeof *writer->ranks);
    for (uint32_t i = 0; i < writer->range_count; i++) {
        WIRE_NUMBER(wire, writer->ranks[i].first);
        WIRE_NUMBER(wire, writer->ranks[i].count);
    }
}

static void wire_version(struct wire wire, struct version *version)
{
    WIRE_CHOICE(wire, version->kind, VERSION_FILE);
    WIRE_NUMBER(wire, version->writer);
    WIRE_NUMBER(wire, version->contents);
    WIRE_NUMBER(wire, version->mode);
    WIRE_NUMBER(wire, version->time);
    WIRE_NUMBER(wire, version->stamp);
    if (version->kind != VERSION_GONE)
        wire_text(wire, &version->path);
}

static struct ledger_entry *add_entry(struct ledger *ledger, const char *name)
{
    table_set_index(&ledger->indices, table_key(name), ledger->count);
    struct ledger_entry *entry = APPEND(ledger->entries, ledger->count);
    entry->name = text_copy(name);
    return entry;
}

static struct version *add_version(struct ledger_entry *entry)
{
    entry->versions = mem_resize(entry->versions, entry->count + 1, sizeof *entry->versions);
    return memset(&entry->versions[entry->count++], 0, sizeof *entry->versions);
}

struct ledger get_ledger(struct reader bytes)
{
    struct ledger ledger = {0};
    for (uint32_t count = get_count(&bytes, 1); count > 0; count--)
        wire_writer((struct wire){.in = &bytes}, APPEND(ledger.writers, ledger.writer_count));
    while (bytes.size && !bytes.bad) {
        struct ledger_entry *entry = add_entry(&ledger, get_string(&bytes));
        for (uint32_t count = get_count(&bytes, 1); count > 0; count--)
            wire_version((struct wire){.in = &bytes}, add_version(entry));
    }
    return ledger;
}

void put_ledger_writers(struct buffer *out, const struct ledger *ledger)
{
    put_u32(out, ledger->writer_count);
    for (uint32_t i = 0; i < ledger->writer_count; i++)
        wire_writer((struct wire){.out = out}, &ledger->writers[i]);
}

void put_ledger_entry(struct buffer *out, const struct ledger_entry *entry)
{
    put_string(out, entry->name);
    put_u32(out, entry->count);
    for (uint32_t i = 0; i < entry->count; i++)
        wire_version((struct wire){.out = out}, &entry->versions[i]);
}

void ledger_free(struct ledger *ledger)
{
    for (uint32_t i = 0; i < ledger->writer_count; i++) {
        free(ledger->writers[i].host);
        free(ledger->writers[i].ranks);
    }
    for (uint32_t i = 0; i < ledger->count; i++) {
        struct ledger_entry *entry = &ledger->entries[i];
        while (entry->count)
            ledger_forget(entry, entry->count - 1);
        free(entry->versions);
        free(entry->name);
    }
    free(ledger->writers);
    free(ledger->entries);
    table_free(&ledger->indices);
    *ledger = (struct ledger){0};
}

struct ledger_entry *ledger_find(const struct ledger *ledger, const char *name)
{
    uint32_t index = table_get_index(&ledger->indices, table_key(name));
    return index == NO_INDEX ? NULL : &ledger->entries[index];
}

uint32_t ledger_writer(struct ledger *ledger, uint32_t attempt, uint32_t node, const char *host,
                       const struct world *world)
{
    for (uint32_t i = 0; i < ledger->writer_count; i++)
        if (ledger->writers[i].attempt == attempt && ledger->writers[i].node == node)
            return i;
    struct writer writer = {attempt, node, text_copy(host), NULL, 0};
    for (uint32_t rank = 0; world && rank < world->size; rank++)
        if (world->nodes[rank] == node)
            *APPEND(writer.ranks, writer.range_count) = (struct range){rank, 1};
    writer.range_count = ranges_merge(writer.ranks, writer.range_count);
    *APPEND(ledger->writers, ledger->writer_count) = writer;
    return ledger->writer_count - 1;
}

static bool ran(const struct writer *writer, uint32_t rank)
{
    for (uint32_t i = 0; i < writer->range_count; i++)
        if (rank - writer->ranks[i].first < writer->ranks[i].count)
            return true;
    return false;
}

/* Versions stand in the order in which they came. */
const struct version *ledger_version_of(const struct ledger *ledger, const struct ledger_entry *entry,
                                        uint32_t rank)
{
    for (uint32_t i = entry->count; i-- > 0;)
        if (!entry->versions[i].retired && ran(&ledger->writers[entry->versions[i].writer], rank))
            return &entry->versions[i];
    return NULL;
}

static bool are_alike(const struct version *first, const struct version *second)
{
    return first->kind == second->kind && first->contents == second->contents;
}

bool ledger_is_common(const struct ledger_entry *entry)
{
    for (uint32_t i = 1; i < entry->count; i++)
        if (!are_alike(&entry->versions[i], entry->versions))
            return false;
    return true;
}

static bool is_latest_of_any_rank(const struct ledger *ledger, const struct ledger_entry *entry,
                                  const struct version *version)
{
    const struct writer *writer = &ledger->writers[version->writer];
    for (const struct range *run = writer->ranks; run < writer->ranks + writer->range_count; run++)
        for (uint32_t rank = run->first; rank < run->first + run->count; rank++)
            if (ledger_version_of(ledger, entry, rank) == version)
                return true;
    return false;
}

void ledger_forget(struct ledger_entry *entry, uint32_t version)
{
    free(entry->versions[version].path);
    memmove(&entry->versions[version], &entry->versions[version + 1],
            (--entry->count - version) * sizeof *entry->versions);
}

/*
 * A host that took over the ranks of two others got only the version of its first rank. The other one was
 * never seen by it, so that is forgotten and not retired: its file stays, as the user's.
 */
void ledger_add(struct ledger *ledger, const char *name, struct version version)
{
    struct ledger_entry *entry = ledger_find(ledger, name);
    entry = entry ? entry : add_entry(ledger, name);
    const struct writer *writer = &ledger->writers[version.writer];
    bool inherited = true;
    for (uint32_t i = 0; i < entry->count; i++)
        inherited &= ledger->writers[entry->versions[i].writer].attempt != writer->attempt;
    bool given_to_all = inherited && ledger_is_common(entry);
    const struct version *own =
        writer->range_count ? ledger_version_of(ledger, entry, writer->ranks->first) : NULL;
    struct version given = own ? *own : (struct version){0};
    *add_version(entry) = version;
    for (uint32_t i = entry->count - 1; i-- > 0;) {
        struct version *old = &entry->versions[i];
        bool earlier = ledger->writers[old->writer].attempt != writer->attempt;
        if (given_to_all || old->writer == version.writer)
            old->retired = true;
        else if (old->retired || !earlier || is_latest_of_any_rank(ledger, entry, old))
            continue;
        else if (!(old->retired = are_alike(old, &given)))
            ledger_forget(entry, i);
    }
}
