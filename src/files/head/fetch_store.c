#include "files/head/fetch_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sparse.h"
#include "files/head/fetch_folder.h"
#include "files/wire/fetch.h"

/* A large file is synced in steps, so that no one call on a slow disk looks like a hang. */
enum { LARGE_FILE = 1 << 20, SYNC_STEP = 64 << 20 };

struct fetch_store fetch_store_open(const char *pattern, const struct job *job, const struct host *hosts,
                                    uint32_t node_count)
{
    struct fetch_store store = {pattern,
                                job,
                                hosts,
                                private_folder_of(fetch_folder_base(pattern, job), job),
                                mem_new(node_count, sizeof *store.senders),
                                node_count};
    for (uint32_t node = 0; node < node_count; node++)
        store.senders[node].file = -1;
    return store;
}

static int current(const struct sender *sender)
{
    return sender->directories[sender->depth - 1];
}

static bool descend(struct sender *sender, int parent, const char *name)
{
    int directory = mkdirat(parent, name, 0700) == 0 || errno == EEXIST
                        ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                        : -1;
    if (directory >= 0)
        *APPEND(sender->directories, sender->depth) = directory;
    return directory >= 0;
}

/* Some file servers cannot sync a directory. */
static bool ascend(struct fetch_store *store, struct sender *sender)
{
    int directory = sender->directories[--sender->depth];
    bool synced = !private_folder_syncs_singly(&store->folder) || fsync(directory) == 0 || errno == EINVAL;
    file_close(&directory);
    return synced;
}

/* Two nodes have one name if they differ by their user or their port. */
static bool open_tree(struct fetch_store *store, uint32_t node)
{
    struct sender *sender = &store->senders[node];
    const char *host = store->hosts[node].name;
    char *folder = fetch_folder_of(store->pattern, store->job, host),
         *path = fetch_folder_join(store->folder.base, folder);
    put_text(&sender->path, path);
    sender->name_at = sender->path.size + 1;
    free(folder);
    free(path);
    if (!private_folder_make(&store->folder, store->job))
        return false;
    WAITING_FOR(buffer_text(&sender->path));
    if (!descend(sender, store->folder.fd, store->folder.trees))
        return false;
    bool taken = faccessat(current(sender), host, F_OK, 0) == 0;
    sender->tree = taken ? text_format("%s.node%u", host, node) : text_copy(host);
    return descend(sender, current(sender), sender->tree);
}

enum { TOP = 2 }; /* the depth at a node's tree */

static bool refuse(void)
{
    errno = EBADMSG;
    return false;
}

/* A private folder of a node's making could hold moves, which a later command would make. */
static bool is_plain_name(const char *name)
{
    return *name && !strchr(name, '/') && !text_equal(name, ".") && !text_equal(name, "..") &&
           !is_private_folder(name);
}

static void leave_name(struct sender *sender)
{
    while (sender->path.data[--sender->path.size] != '/')
        continue;
}

static void note_arrival(struct sender *sender, enum version_kind kind, const char *name,
                         struct attributes attributes)
{
    put_u8(&sender->arrivals, kind);
    put_string(&sender->arrivals, name);
    put_attributes(&sender->arrivals, attributes);
}

/* The owner may always read a file and write a directory, or no other host's results could join them. */
static bool begin_entry(struct sender *sender, enum fetch_record kind, struct reader *records)
{
    static const enum version_kind kinds[] = {
        [FETCH_ENTER] = VERSION_DIRECTORY, [FETCH_LINK] = VERSION_LINK, [FETCH_FILE] = VERSION_FILE};
    const char *name = get_string(records);
    struct attributes attributes = get_attributes(records);
    const char *target = kind == FETCH_LINK ? get_string(records) : "";
    if (records->bad || !is_plain_name(name))
        return refuse();
    put_format(&sender->path, "/%s", name);
    WAITING_FOR(buffer_text(&sender->path));
    attributes.mode |= kind == FETCH_ENTER ? S_IRWXU : S_IRUSR;
    note_arrival(sender, kinds[kind], buffer_text(&sender->path) + sender->name_at, attributes);
    if (kind == FETCH_ENTER)
        return descend(sender, current(sender), name);
    if (kind == FETCH_FILE) {
        sender->time = attributes.time;
        sender->unsynced = 0;
        sender->file =
            openat(current(sender), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, attributes.mode);
        return sender->file >= 0;
    }
    if (symlinkat(target, current(sender), name) < 0)
        return false;
    file_set_time_at(current(sender), name, attributes.time);
    leave_name(sender);
    return true;
}

static bool write_data(struct sender *sender, struct reader *records)
{
    uint64_t offset = get_u64(records);
    struct reader bytes = get_bytes(records);
    if (records->bad)
        return refuse();
    bool is_due = sender->unsynced / SYNC_STEP != (sender->unsynced + bytes.size) / SYNC_STEP;
    sender->unsynced += bytes.size;
    return sparse_write(sender->file, offset, bytes) && (!is_due || fdatasync(sender->file) == 0);
}

static bool close_file(struct fetch_store *store, struct sender *sender, uint64_t size)
{
    const char *name = text_base_name(buffer_text(&sender->path));
    if (ftruncate(sender->file, (off_t)size) < 0)
        return false;
    file_set_time_at(current(sender), name, sender->time);
    if ((sender->unsynced >= LARGE_FILE || private_folder_syncs_singly(&store->folder)) &&
        fsync(sender->file) < 0)
        return false;
    /* A file server may tell of a full disk only now. */
    bool closed = close(sender->file) == 0;
    int error = errno;
    sender->file = -1;
    if (closed)
        leave_name(sender);
    else
        unlinkat(current(sender), name, 0);
    errno = error;
    return closed;
}

/* False with errno. */
static bool apply(struct fetch_store *store, struct sender *sender, struct reader *records)
{
    WAITING_FOR(buffer_text(&sender->path));
    enum fetch_record kind = get_u8(records);
    if (kind > FETCH_CLOSE || (kind >= FETCH_DATA) != (sender->file >= 0) ||
        (kind == FETCH_LEAVE && sender->depth == TOP))
        return refuse();
    switch (kind) {
    case FETCH_DATA:
        return write_data(sender, records);
    case FETCH_CLOSE: {
        uint64_t size = get_u64(records);
        return records->bad ? refuse() : close_file(store, sender, size);
    }
    case FETCH_GONE:
        /* The name is only ever looked up in the ledger and among the staged files. */
        note_arrival(sender, VERSION_GONE, get_string(records), (struct attributes){0});
        return !records->bad || refuse();
    case FETCH_LEAVE:
        leave_name(sender);
        return ascend(store, sender);
    default:
        return begin_entry(sender, kind, records);
    }
}

char *fetch_store_write(struct fetch_store *store, uint32_t node, struct reader records)
{
    struct sender *sender = &store->senders[node];
    if (sender->ended)
        return NULL;
    /* A set of nothing but removals needs no folder. */
    bool good = true;
    while (good && records.size)
        good = (sender->depth || *records.data == FETCH_GONE || open_tree(store, node)) &&
               apply(store, sender, &records);
    if (good)
        return NULL;
    char *problem = errno == EBADMSG
                        ? text_copy("the node sent a name or a record that is not allowed")
                        : text_format("cannot write %s: %s", buffer_text(&sender->path), strerror(errno));
    fetch_store_end(store, node, false);
    return problem;
}

bool fetch_store_end(struct fetch_store *store, uint32_t node, bool sent_all)
{
    struct sender *sender = &store->senders[node];
    if (sender->ended)
        return sender->whole;
    WAITING_FOR(buffer_text(&sender->path));
    sender->whole = sent_all && sender->file < 0 && sender->depth <= TOP;
    if (sender->file >= 0)
        unlinkat(current(sender), text_base_name(buffer_text(&sender->path)), 0);
    file_close(&sender->file);
    while (sender->depth)
        sender->whole &= ascend(store, sender);
    sender->ended = true;
    return sender->whole;
}

void fetch_store_close(struct fetch_store *store, bool stay)
{
    for (struct sender *sender = store->senders; sender < store->senders + store->node_count; sender++) {
        WAITING_FOR(buffer_text(&sender->path));
        file_close(&sender->file);
        while (sender->depth)
            close(sender->directories[--sender->depth]);
        free(sender->directories);
        free(sender->tree);
        buffer_free(&sender->path);
        buffer_free(&sender->arrivals);
    }
    private_folder_close(&store->folder, stay);
    free(store->senders);
}
