#include "files/node/share_cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "files/cache.h"
#include "files/node/stage_cache.h"
#include "files/wire/share.h"

enum { TRIM_STEP = 16 << 20, LARGEST_LIST = 1 << 20, HOUR = 3600 };

static struct {
    const struct settings *settings;
    bool usable;
    uint64_t added, trimmed_at; /* bytes */
} cache;

void share_cache_start(const struct settings *settings, void (*note)(enum note, char *))
{
    cache.settings = settings;
    stage_cache_start(settings, note);
    cache.usable = settings->cache_size && stage_cache_is_usable();
}

/* Handed over. */
static char *path_for(const char *key, const char *kind)
{
    struct digest digest = {0};
    digest_add(&digest, key, strlen(key));
    struct digest_value value = digest_end(digest);
    return text_format("%s/%016llx%016llx.%s", stage_cache_path(), (unsigned long long)value.high,
                       (unsigned long long)value.low, kind);
}

static bool read_file(const char *key, const char *kind, struct buffer *contents, size_t limit)
{
    struct stat status;
    char *path = cache.usable ? path_for(key, kind) : NULL;
    int fd = path ? file_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    bool good = fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size <= limit;
    contents->size = 0;
    if (good && file_read_some(fd, path, buffer_room(contents, (size_t)status.st_size),
                               (size_t)status.st_size) == status.st_size)
        contents->size = (size_t)status.st_size;
    /* A board's flash is spared a write for each use. */
    if (good && time(NULL) - status.st_ctime > HOUR)
        futimens(fd, NULL);
    file_close(&fd);
    free(path);
    return contents->size;
}

bool share_cache_get(const char *key, struct buffer *contents)
{
    if (!read_file(key, "shared", contents, MAX_FRAME) || contents->size < sizeof(uint64_t))
        return false;
    contents->size -= sizeof(uint64_t);
    struct reader checksum = reader_of(contents->data + contents->size, sizeof(uint64_t));
    return get_u64(&checksum) == share_checksum(reader_of(contents->data, contents->size));
}

/* Returns whether so many more bytes may be added. */
static bool make_room(size_t size)
{
    uint64_t limit = cache.settings->cache_size, step = LESSER(TRIM_STEP, limit / 2);
    if (!cache.usable || cache.added + size > limit)
        return false;
    if (!cache.added || cache.added + size - cache.trimmed_at > step) {
        cache_trim(limit - step);
        cache.trimmed_at = cache.added;
    }
    cache.added += size;
    return true;
}

/* Another job may read or write the same file meanwhile. Whoever then sees a mixture finds its checksum
 * wrong. */
bool share_cache_put(const char *key, struct reader contents)
{
    if (!make_room(contents.size + sizeof(uint64_t)))
        return false;
    struct buffer checksum = {0};
    put_u64(&checksum, share_checksum(contents));
    char *path = path_for(key, "shared");
    int fd = file_create(path, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool written = fd >= 0 && file_write(fd, contents.data, contents.size) &&
                   file_write(fd, checksum.data, checksum.size);
    if (!written)
        file_unlink(path);
    file_close(&fd);
    free(path);
    buffer_free(&checksum);
    return written;
}

struct strings share_cache_get_list(const char *key)
{
    struct buffer contents = {0};
    struct strings list = {0};
    read_file(key, "used", &contents, LARGEST_LIST);
    const char *start = buffer_text(&contents);
    for (const char *at = start; at < start + contents.size; at += strlen(at) + 1)
        strings_add(&list, at);
    buffer_free(&contents);
    return list;
}

void share_cache_add_to_list(const char *key, const char *text, bool anew)
{
    char *path = cache.usable ? path_for(key, "used") : NULL;
    int fd =
        path ? file_create(path, O_WRONLY | O_APPEND | (anew ? O_TRUNC : 0) | O_NOFOLLOW | O_CLOEXEC, 0600)
             : -1;
    if (fd >= 0)
        file_write(fd, text, strlen(text) + 1);
    file_close(&fd);
    free(path);
}
