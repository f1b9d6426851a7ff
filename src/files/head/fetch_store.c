#include "files/head/fetch_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "files/head/fetch_folder.h"
#include "files/head/fetch_merge.h"
#include "files/wire/fetch.h"

/* How far one node's records have come. */
struct sender {
    int *directories; /* from its folder down to the current one */
    size_t depth;
    struct buffer path; /* of the current directory, or the entry at hand */
    size_t folder_size; /* how much of that is its folder */
    char *partial;      /* the name of an entry until it is whole */
    int file;
    bool ended;
};

struct fetch_store {
    const char *pattern;
    const struct job *job;
    struct merge merge;
    struct sender *senders;
    uint32_t node_count;
    char *folder; /* the last one that was opened. If all share it, no node can have replaced it by a link */
    int folder_fd;
};

struct fetch_store *fetch_store_create(const char *pattern, const struct job *job, const struct host *hosts,
                                       uint32_t node_count, void (*differs)(const char *))
{
    struct fetch_store *store = mem_new(1, sizeof *store);
    *store = (struct fetch_store){pattern, job, {.hosts = hosts, .differs = differs}, .folder_fd = -1};
    store->senders = mem_new(node_count, sizeof *store->senders);
    for (; store->node_count < node_count; store->node_count++)
        store->senders[store->node_count].file = -1;
    return store;
}

static int current(const struct sender *sender)
{
    return sender->directories[sender->depth - 1];
}

static bool descend(struct sender *sender, int directory)
{
    if (directory >= 0)
        *APPEND(sender->directories, sender->depth) = directory;
    return directory >= 0;
}

static bool open_folder(struct fetch_store *store, uint32_t node)
{
    struct sender *sender = &store->senders[node];
    char *folder = fetch_folder_of(store->pattern, store->merge.hosts[node].name);
    put_text(&sender->path, folder);
    sender->folder_size = sender->path.size;
    sender->partial = text_format(PARTIAL_NAME, store->job->id, node);
    if (store->folder_fd < 0 || !text_equal(folder, store->folder)) {
        file_close(&store->folder_fd);
        store->folder_fd = fetch_folder_open(folder, store->job);
    }
    free(store->folder);
    store->folder = folder;
    return store->folder_fd >= 0 && descend(sender, fcntl(store->folder_fd, F_DUPFD_CLOEXEC, 0));
}

static bool refuse(void)
{
    errno = EBADMSG;
    return false;
}

/* A node could swap another's unfinished file for a link, if it might use such a name. */
static bool is_plain_name(const struct fetch_store *store, const char *name)
{
    return *name && !strchr(name, '/') && !text_equal(name, ".") && !text_equal(name, "..") &&
           !(text_starts(name, PARTIAL_PREFIX) && text_starts(name + strlen(PARTIAL_PREFIX), store->job->id));
}

static void leave_name(struct sender *sender)
{
    while (sender->path.data[--sender->path.size] != '/')
        continue;
}

static struct entry entry_of(struct fetch_store *store, uint32_t node)
{
    struct sender *sender = &store->senders[node];
    const char *path = buffer_text(&sender->path);
    return (struct entry){current(sender), path, path + sender->folder_size + 1, node, sender->partial};
}

static bool publish(struct fetch_store *store, uint32_t node)
{
    bool placed = merge_place(&store->merge, entry_of(store, node));
    if (placed)
        leave_name(&store->senders[node]);
    return placed;
}

/* The owner may always read a file and write a directory, or no other host's results could join them. */
static bool begin_entry(struct fetch_store *store, uint32_t node, enum fetch_record kind,
                        struct reader *records)
{
    struct sender *sender = &store->senders[node];
    const char *name = get_string(records), *target = kind == FETCH_LINK ? get_string(records) : "";
    mode_t mode = kind == FETCH_LINK ? 0 : get_u16(records) & 0777;
    if (kind == FETCH_FILE)
        get_u64(records);
    if (records->bad || !is_plain_name(store, name))
        return refuse();
    put_format(&sender->path, "/%s", name);
    WAITING_FOR(buffer_text(&sender->path));
    int parent = current(sender);
    if (kind == FETCH_LINK)
        return symlinkat(target, parent, sender->partial) == 0 && publish(store, node);
    if (kind == FETCH_FILE) {
        sender->file =
            openat(parent, sender->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode | S_IRUSR);
        return sender->file >= 0;
    }
    return merge_make_way(&store->merge, entry_of(store, node)) &&
           (mkdirat(parent, name, mode | S_IRWXU) == 0 || errno == EEXIST) &&
           descend(sender, openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/* False with errno. */
static bool apply(struct fetch_store *store, uint32_t node, struct reader *records)
{
    struct sender *sender = &store->senders[node];
    WAITING_FOR(buffer_text(&sender->path));
    enum fetch_record kind = get_u8(records);
    if (kind > FETCH_CLOSE || (kind >= FETCH_DATA) != (sender->file >= 0) ||
        (kind == FETCH_LEAVE && sender->depth == 1))
        return refuse();
    if (kind == FETCH_DATA) {
        struct reader bytes = get_bytes(records);
        return records->bad ? refuse() : file_write(sender->file, bytes.data, bytes.size);
    }
    if (kind == FETCH_CLOSE) {
        /* A file server may tell of a full disk only now. */
        bool closed = close(sender->file) == 0;
        sender->file = -1;
        return closed && publish(store, node);
    }
    if (kind != FETCH_LEAVE)
        return begin_entry(store, node, kind, records);
    close(sender->directories[--sender->depth]);
    leave_name(sender);
    return true;
}

char *fetch_store_write(struct fetch_store *store, uint32_t node, struct reader records)
{
    struct sender *sender = &store->senders[node];
    if (sender->ended)
        return NULL;
    bool good = sender->depth || open_folder(store, node);
    while (good && records.size)
        good = apply(store, node, &records);
    char *problem = good ? NULL
                    : errno == EBADMSG
                        ? text_copy("the node sent a name or a record that is not allowed")
                        : text_format("cannot write %s: %s", buffer_text(&sender->path),
                                      errno == ENOTDIR ? "a file or a link is in the way" : strerror(errno));
    if (!good)
        fetch_store_end(store, node);
    return problem;
}

bool fetch_store_end(struct fetch_store *store, uint32_t node)
{
    struct sender *sender = &store->senders[node];
    WAITING_FOR(buffer_text(&sender->path));
    bool whole = !sender->ended && sender->file < 0 && sender->depth <= 1;
    if (sender->depth)
        unlinkat(current(sender), sender->partial, 0);
    file_close(&sender->file);
    while (sender->depth)
        close(sender->directories[--sender->depth]);
    free(sender->directories);
    free(sender->partial);
    buffer_free(&sender->path);
    *sender = (struct sender){.file = -1, .ended = true};
    return whole;
}

void fetch_store_destroy(struct fetch_store *store)
{
    for (uint32_t node = 0; node < store->node_count; node++)
        fetch_store_end(store, node);
    file_close(&store->folder_fd);
    merge_end(&store->merge);
    free(store->folder);
    free(store->senders);
    free(store);
}
