#include "common/removal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "base/file.h"

enum { MOST_PARTS = 16, LONGEST_CALL = 2000, READ_SIZE = 4096 };

struct removal_part {
    struct strings paths;
    char *(*remove)(const char *path);
    struct helper helper;
    struct buffer messages; /* each ends with a NUL */
};

static void remove_paths(int fd, void *context)
{
    const struct removal_part *part = context;
    for (uint32_t i = 0; i < part->paths.count; i++) {
        char *problem = part->remove(part->paths.items[i]);
        if (problem)
            file_write(fd, problem, strlen(problem) + 1);
        free(problem);
    }
}

static struct removal_part *part_for(struct removal *removal, size_t from, const char *path)
{
    ptrdiff_t size = text_base_name(path) - path;
    for (size_t i = from; i < removal->count; i++) {
        const char *first = removal->parts[i].paths.items[0];
        if (i + 1 - from == MOST_PARTS ||
            (text_base_name(first) - first == size && strncmp(first, path, (size_t)size) == 0))
            return &removal->parts[i];
    }
    return APPEND(removal->parts, removal->count);
}

void removal_start(struct removal *removal, const struct strings *paths, char *(*remove)(const char *))
{
    size_t from = removal->count;
    for (uint32_t i = 0; i < paths->count; i++)
        strings_add(&part_for(removal, from, paths->items[i])->paths, paths->items[i]);
    for (size_t i = from; i < removal->count; i++) {
        struct removal_part *part = &removal->parts[i];
        part->remove = remove;
        if (!helper_start(&part->helper, &(struct helper_task){.run = remove_paths, .context = part}))
            strings_add_format(&removal->problems, "cannot start a process to remove %s: %s",
                               part->paths.items[0], strerror(errno));
    }
}

/* Returns whether the helper has more to say. */
static bool read_messages(struct removal_part *part)
{
    ssize_t got;
    while ((got = recv(part->helper.fd, buffer_room(&part->messages, READ_SIZE), READ_SIZE, MSG_DONTWAIT)) >
           0)
        part->messages.size += (size_t)got;
    return got < 0 && errno == EAGAIN;
}

static void follow(struct removal *removal, struct removal_part *part, uint32_t timeout)
{
    bool working = read_messages(part);
    const char *stuck = helper_stuck_on(&part->helper, LONGEST_CALL);
    if (working && !stuck && removal->waited < timeout)
        return;
    const char *messages = buffer_text(&part->messages);
    for (const char *at = messages; at < messages + part->messages.size; at += strlen(at) + 1)
        strings_add(&removal->problems, at);
    if (working)
        strings_add_format(&removal->problems, "cannot remove %s: %s; try mpilite --clean later",
                           stuck ? stuck : part->paths.items[part->paths.count - 1],
                           stuck ? "its file system does not answer" : "it takes too long");
    helper_stop(&part->helper);
    file_close(&part->helper.fd);
}

bool removal_over(struct removal *removal, uint32_t timeout)
{
    bool over = true;
    for (size_t i = 0; i < removal->count; i++) {
        if (removal->parts[i].helper.pid)
            follow(removal, &removal->parts[i], timeout);
        over &= !removal->parts[i].helper.pid;
    }
    removal->waited += REMOVAL_STEP;
    if (!over)
        return false;
    for (size_t i = 0; i < removal->count; i++) {
        strings_free(&removal->parts[i].paths);
        buffer_free(&removal->parts[i].messages);
    }
    free(removal->parts);
    *removal = (struct removal){.problems = removal->problems};
    return true;
}

void removal_wait(struct removal *removal)
{
    while (!removal_over(removal, HURRIED_REMOVAL_TIMEOUT))
        nanosleep(&(struct timespec){0, REMOVAL_STEP * 1000L * 1000}, NULL);
    strings_free(&removal->problems);
}
