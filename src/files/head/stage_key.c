#include "files/head/stage_key.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/loop.h"

/* File times advance with the kernel's tick, which is 10 ms at most. Two changes in one tick look alike. */
enum { TICK_NANOSECONDS = 10 * 1000 * 1000, SETTLE = 12 };

static uint64_t last_made; /* by boot_clock */

bool stage_key_has_fine_times(const struct stat *status)
{
    return status->st_ctim.tv_nsec % TICK_NANOSECONDS;
}

/* FAT, squashfs and the like keep coarse times, and tmpfs misses some writes. Their files are known by
 * content. */
static bool has_true_times(const struct stat *status, int fd, const char *path)
{
    return stage_key_has_fine_times(status) && !file_is_in_memory(fd, path);
}

static bool describe(struct stage_offer *offer, const struct stat *status, int fd, const char *path)
{
    static struct utsname system;
    if (!*system.nodename)
        uname(&system);
    uint64_t facts[] = {status->st_dev, status->st_ino, file_stamp(status), offer->offset};
    struct digest digest = {0};
    digest_add(&digest, facts, sizeof facts);
    digest_add(&digest, system.nodename, strlen(system.nodename));
    char bytes[16 << 10];
    ssize_t got = 0;
    bool by_content = !has_true_times(status, fd, path);
    for (off_t at = 0; by_content && (got = pread(fd, bytes, sizeof bytes, at)) > 0; at += got) {
        digest_add(&digest, bytes, (size_t)got);
        helper_made_progress();
    }
    struct digest_value key = digest_end(digest);
    snprintf(offer->key, sizeof offer->key, "%016llx%016llx", (unsigned long long)key.high,
             (unsigned long long)key.low);
    return got == 0;
}

bool stage_key_make(struct stage_offer *offer, const struct sparse *file, const char *path)
{
    WAITING_FOR(path);
    bool made = describe(offer, &file->status, file->fd, path);
    last_made = boot_clock();
    return made;
}

/* Counting from our own look at the file needs no trust in the clock of a file server. */
void stage_key_settle(void)
{
    while (boot_clock() - last_made < SETTLE)
        nanosleep(&(struct timespec){0, 1000L * 1000}, NULL);
}

bool stage_key_holds(const struct stage_offer *offer, int fd, const char *path)
{
    WAITING_FOR(path);
    struct stat status;
    struct stage_offer now = *offer;
    return fstat(fd, &status) == 0 && describe(&now, &status, fd, path) && text_equal(now.key, offer->key);
}
