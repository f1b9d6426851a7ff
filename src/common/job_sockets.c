#include "common/job_sockets.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

#define NAME "mpilite-"

/* Not TMPDIR or XDG_RUNTIME_DIR: cron, a login and a script must all look in the same place. */
static const char *const places[] = {"/tmp", "/dev/shm", "/var/tmp"};
static char *record;

static bool is_private(const char *path, uid_t owner)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == owner &&
           !(status.st_mode & 077);
}

static char *directory_in(size_t place)
{
    char *path = text_format("%s/" NAME "%u", places[place], geteuid());
    mode_t mask = umask(077);
    mkdir(path, 0700);
    umask(mask);
    if (is_private(path, geteuid()))
        return path;
    free(path);
    return NULL;
}

char *job_sockets_directory(void)
{
    char *path = NULL;
    for (size_t i = 0; i < COUNT(places) && !path; i++)
        path = directory_in(i);
    return path;
}

static int open_socket(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof address->sun_path, "%s", path);
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int job_sockets_enter(const char *job)
{
    int fd = -1;
    for (size_t i = 0; i < COUNT(places) && fd < 0; i++) {
        char *directory = directory_in(i);
        if (!directory)
            continue;
        free(record);
        record = text_format("%s/%s", directory, job);
        struct sockaddr_un address;
        fd = open_socket(record, &address);
        mode_t mask = umask(077);
        if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 64) < 0))
            file_close(&fd);
        umask(mask);
        free(directory);
    }
    return fd;
}

void job_sockets_withdraw(int *listener)
{
    if (*listener >= 0)
        unlink(record);
    file_close(listener);
}

static void list_directory(const char *directory, const char *prefix, struct strings *paths)
{
    struct strings names = {0};
    file_list(directory, &names);
    for (uint32_t i = 0; i < names.count; i++)
        if (text_starts(names.items[i], prefix))
            strings_add_format(paths, "%s/%s", directory, names.items[i]);
    strings_free(&names);
}

struct strings job_sockets_list(bool others)
{
    struct strings paths = {0}, directories = {0};
    for (size_t i = 0; i < COUNT(places); i++)
        if (others)
            list_directory(places[i], NAME, &directories);
        else
            strings_add_format(&directories, "%s/" NAME "%u", places[i], geteuid());
    for (uint32_t i = 0, owner; i < directories.count; i++)
        if (text_number(text_base_name(directories.items[i]) + strlen(NAME), 0, UINT32_MAX, &owner) &&
            (owner != geteuid()) == others && is_private(directories.items[i], owner))
            list_directory(directories.items[i], "", &paths);
    strings_free(&directories);
    return paths;
}

int job_sockets_connect(const char *path)
{
    /* A new socket refuses too, between bind and listen, so a young one gets a second look. */
    enum { YOUNG_SECONDS = 2, SECOND_LOOK = 100 * 1000 * 1000 };
    struct sockaddr_un address;
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISSOCK(status.st_mode)) {
        errno = ENOENT;
        return -1;
    }
    for (bool last = time(NULL) - status.st_mtime > YOUNG_SECONDS;; last = true) {
        int fd = open_socket(path, &address);
        if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
            file_close(&fd);
        if (fd >= 0 || errno != ECONNREFUSED)
            return fd;
        if (last)
            break;
        nanosleep(&(struct timespec){0, SECOND_LOOK}, NULL);
    }
    unlink(path);
    errno = ENOENT;
    return -1;
}
