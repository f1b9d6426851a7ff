#include "common/job_sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/net.h"
#include "common/task.h"

#define NAME "mpilite-"

enum { PATIENCE = 1000 };

/* Not TMPDIR or XDG_RUNTIME_DIR: cron, a login and a script must all look in the same place. */
static const char *const places[] = {"/tmp", "/dev/shm", "/var/tmp"};

/* This job's own socket. */
static struct {
    char *path; /* the watchdog of front/startup.c may read it */
    size_t place;
    ino_t inode;
    bool may_hang;
} own;

static bool is_private(const char *path, uid_t owner)
{
    struct stat status;
    return file_lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == owner &&
           !(status.st_mode & 077);
}

/* Takes the path, and returns it unless the directory is unfit. */
static char *make_private(char *path)
{
    mode_t mask = umask(077);
    file_mkdir(path, 0700);
    umask(mask);
    if (is_private(path, geteuid()))
        return path;
    free(path);
    errno = EACCES;
    return NULL;
}

static char *directory_in(size_t place)
{
    return make_private(text_format("%s/" NAME "%u", places[place], geteuid()));
}

bool job_sockets_make_directory_of(const char *path)
{
    char *directory = make_private(mem_copy(path, (size_t)(text_base_name(path) - 1 - path)));
    bool made = directory;
    free(directory);
    return made;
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

static int listen_at(const char *path)
{
    WAITING_FOR(path);
    struct sockaddr_un address;
    struct stat status = {0};
    int fd = open_socket(path, &address);
    mode_t mask = umask(077);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 64) < 0))
        file_close(&fd);
    umask(mask);
    if (fd >= 0 && file_lstat(path, &status) == 0)
        own.inode = status.st_ino;
    return fd;
}

int job_sockets_enter(const char *job)
{
    int fd = -1;
    for (size_t place = 0; place < COUNT(places) && fd < 0; place++) {
        char *directory = directory_in(place),
             *path = directory ? text_format("%s/%s", directory, job) : NULL;
        if (path && (fd = listen_at(path)) >= 0) {
            int opened = file_open(directory, O_PATH | O_CLOEXEC);
            own.may_hang = file_may_hang(opened, directory);
            file_close(&opened);
            own.place = place;
            ATOMIC_SET(own.path, path);
        } else {
            free(path);
        }
        free(directory);
    }
    return fd;
}

bool job_sockets_admits(int fd)
{
    uid_t user = net_unix_user(fd);
    return user == geteuid() || user == 0;
}

int job_sockets_renew(void)
{
    struct stat status;
    if (!own.path || own.may_hang || (file_lstat(own.path, &status) == 0 && status.st_ino == own.inode))
        return -1;
    char *directory = directory_in(own.place);
    /* What is there now was made again by an earlier attempt, and nobody listens on it any more. */
    if (directory)
        file_unlink(own.path);
    int fd = directory ? listen_at(own.path) : -1;
    free(directory);
    return fd;
}

bool job_sockets_may_hang(void)
{
    return own.may_hang;
}

bool job_sockets_are_missing(void)
{
    bool missing = false;
    struct strings paths = net_unix_paths(true);
    for (size_t place = 0; place < COUNT(places); place++) {
        char *prefix = text_format("%s/" NAME "%u/", places[place], geteuid());
        for (uint32_t i = 0; i < paths.count && !missing; i++)
            missing = text_starts(paths.items[i], prefix) &&
                      !text_starts(paths.items[i] + strlen(prefix), WARM_PREFIX) &&
                      file_access(paths.items[i], F_OK) < 0;
        free(prefix);
    }
    strings_free(&paths);
    return missing;
}

/* A name outside the file system goes with its process, however that ends. */
bool job_sockets_claim_name(const char *name)
{
    struct sockaddr_un address;
    struct digest digest = {0};
    digest_add(&digest, name, strlen(name));
    char *path =
        text_format("@" NAME "%u-name-%016llx", geteuid(), (unsigned long long)digest_end(digest).high);
    int fd = open_socket(path, &address);
    free(path);
    address.sun_path[0] = '\0';
    return bind(fd, (struct sockaddr *)&address, sizeof address) == 0 || errno != EADDRINUSE;
}

static char *message_if_hung(struct task_end end)
{
    if (end.outcome == TASK_HUNG)
        return end.message;
    free(end.message);
    return NULL;
}

char *job_sockets_change(void (*change)(void *context), void *context)
{
    struct task_end end = {0};
    if (!own.may_hang || !task_run(&(struct task_plan){change, .context = context, .patience = PATIENCE,
                                                       .hang = HANG_CONTROL_SOCKET, .subject = own.path},
                                   &end))
        change(context);
    return message_if_hung(end);
}

static void remove_own(void *context)
{
    (void)context;
    file_unlink(own.path);
}

char *job_sockets_remove(void)
{
    return ATOMIC_GET(own.path) ? job_sockets_change(remove_own, NULL) : NULL;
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

struct search {
    const char *place;
    bool others;
    struct strings *found;
};

static void search_place(const struct search *search)
{
    struct strings directories = {0};
    if (search->others)
        list_directory(search->place, NAME, &directories);
    else
        strings_add_format(&directories, "%s/" NAME "%u", search->place, geteuid());
    for (uint32_t i = 0, owner; i < directories.count; i++)
        if (text_number(text_base_name(directories.items[i]) + strlen(NAME), 0, UINT32_MAX, &owner) &&
            (owner != geteuid()) == search->others && is_private(directories.items[i], owner))
            list_directory(directories.items[i], "", search->found);
    strings_free(&directories);
}

static void search_in_helper(void *context)
{
    struct search *search = context;
    struct strings found = {0};
    search->found = &found;
    search_place(search);
    for (uint32_t i = 0; i < found.count; i++)
        task_post_text(0, found.items[i]);
}

static void add_found(void *context, struct frame *frame)
{
    const struct search *search = context;
    strings_add(search->found, get_string(&frame->body));
}

struct strings job_sockets_list(bool others, struct strings *problems)
{
    struct strings paths = {0};
    for (size_t i = 0; i < COUNT(places); i++) {
        struct search search = {places[i], others, &paths};
        struct task_end end = {0};
        /* Whoever is out of processes must still be able to end a job. */
        if (!task_run(&(struct task_plan){search_in_helper, add_found, .context = &search,
                                          .patience = PATIENCE, .hang = HANG_JOB_LIST, .subject = places[i]},
                      &end))
            search_place(&search);
        char *problem = message_if_hung(end);
        if (problem)
            strings_take(problems, problem);
    }
    return paths;
}

int job_sockets_connect(const char *path)
{
    /* A new socket refuses too, between bind and listen, so a young one gets a second look. */
    enum { YOUNG_SECONDS = 2, SECOND_LOOK = 100 * 1000 * 1000 };
    struct sockaddr_un address;
    struct stat status;
    if (file_lstat(path, &status) < 0 || !S_ISSOCK(status.st_mode)) {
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
    file_unlink(path);
    errno = ENOENT;
    return -1;
}
