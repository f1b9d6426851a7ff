/*
 * The ledger: what the job's complete sets have brought, who wrote it, and where it lies on the head. It
 * tells the job's own files from the user's, and what the next attempt begins with. It lasts as long as the
 * job, as bytes that pass from the helper that stores a set to agent 0, and through the front to the next
 * one. This does no I/O.
 */
#ifndef FILES_HEAD_LEDGER_H
#define FILES_HEAD_LEDGER_H

#include "base/table.h"
#include "files/wire/attributes.h"
#include "mpilite.h"

/* One node of one attempt. */
struct writer {
    uint32_t attempt, node;
    char *host;
    struct range *ranks;
    uint32_t range_count;
};

/* What one writer has under a name. */
struct version {
    enum version_kind { VERSION_GONE, VERSION_DIRECTORY, VERSION_LINK, VERSION_FILE } kind;
    uint32_t writer;
    uint32_t contents; /* the same for the equal files or links of one name, and otherwise 0 */
    uint16_t mode;
    bool arrived; /* with the set at hand, and not yet given a path */
    bool retired; /* a later version has taken its place. It is forgotten once its file has been dealt with */
    int64_t time;
    char *path;     /* from the base of the folders; NULL for one that is gone */
    uint64_t stamp; /* of the file there. A directory has one only if this job made it */
};

struct ledger_entry {
    char *name; /* the path in the staged directory */
    struct version *versions;
    uint32_t count;
};

/* A zeroed ledger is empty. */
struct ledger {
    struct writer *writers;
    uint32_t writer_count;
    struct ledger_entry *entries;
    uint32_t count;
    struct table indices; /* by name */
    bool lacks_a_set;     /* whose moves had begun. It is not among the bytes */
};

struct ledger get_ledger(struct reader bytes);
void put_ledger_writers(struct buffer *out, const struct ledger *ledger);
/* The entries follow the writers, each by itself, so that the whole need not be held twice. */
void put_ledger_entry(struct buffer *out, const struct ledger_entry *entry);
void ledger_free(struct ledger *ledger);

/* Entries are borrowed until one is added. NULL if there is none. */
struct ledger_entry *ledger_find(const struct ledger *ledger, const char *name);
/* The number of this writer, which is added if it is new. `world` is the attempt's first, or NULL. */
uint32_t ledger_writer(struct ledger *ledger, uint32_t attempt, uint32_t node, const char *host,
                       const struct world *world);
/* Adds a version that has arrived, and retires those that it replaces. */
void ledger_add(struct ledger *ledger, const char *name, struct version version);
void ledger_forget(struct ledger_entry *entry, uint32_t version);

/* Whether all writers have the same under that name. Then every host gets it in the next attempt. */
bool ledger_is_common(const struct ledger_entry *entry);
/* The latest version whose writer ran this rank, or NULL. */
const struct version *ledger_version_of(const struct ledger *ledger, const struct ledger_entry *entry,
                                        uint32_t rank);

#endif
