#include "common/scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"

#define LEFTOVER_LIST "litter"
/*
 * A link to the name of the host that made the directory. A shared file system may not show one host the
 * locks of another.
 */
#define HOST_LINK "host"

static int leftover_fd = -1;
static struct strings segments;

/* Shared memory for the library; a disk for staged files. */
static const char *const places[][6] = {
    [SCRATCH_LIBRARY] = {"/dev/shm", "TMPDIR", "/tmp", "/var/tmp"},
    [SCRATCH_STAGE] = {"TMPDIR", "/tmp", "/var/tmp", "HOME", "/dev/shm"},
};

static struct strings directories(enum scratch_use use)
{
    struct strings found = {0};
    for (const char *const *place = places[use]; *place; place++) {
        const char *path = **place == '/' ? *place : getenv(*place);
        if (path && *path == '/' && !strings_have(&found, path))
            strings_add(&found, path);
    }
    return found;
}

static char *path_in(const char *directory, const struct job *job, uint32_t node, enum scratch_use use)
{
    return text_format("%s/" SCRATCH_PREFIX "%s-%u-%u%s", directory, job->id, job->attempt, node,
                       use == SCRATCH_STAGE ? "-stage" : "");
}

static int open_directory(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool claim(const char *path)
{
    if (mkdir(path, 0700) < 0)
        return false;
    /* The lock lasts as long as the agent. The list comes after it, so an unlocked list means a dead job. */
    int lock = open_directory(path);
    flock(lock, LOCK_EX);
    struct utsname system;
    bool named = uname(&system) == 0 && symlinkat(system.nodename, lock, HOST_LINK) == 0;
    int list = named ? openat(lock, LEFTOVER_LIST, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
    if (list < 0) {
        unlinkat(lock, HOST_LINK, 0);
        file_close(&lock);
        rmdir(path);
        return false;
    }
    file_close(&leftover_fd);
    leftover_fd = list;
    return true;
}

const char *scratch_create(const struct job *job, uint32_t node, enum scratch_use use)
{
    static char *made[2];
    struct strings tries = directories(use);
    for (uint32_t i = 0; i < tries.count && !made[use]; i++) {
        struct statvfs mount;
        bool noexec =
            use == SCRATCH_STAGE && statvfs(tries.items[i], &mount) == 0 && mount.f_flag & ST_NOEXEC;
        char *path = path_in(tries.items[i], job, node, use);
        if (!noexec && claim(path))
            made[use] = path;
        else
            free(path);
    }
    strings_free(&tries);
    return made[use] ? made[use] : "";
}

void scratch_add_leftover(const char *path)
{
    file_write(leftover_fd, path, strlen(path) + 1);
}

static bool is_mine(const char *path, mode_t type)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid() && (status.st_mode & S_IFMT) == type;
}

void scratch_note_segments(void)
{
    struct strings names = {0}, suspects = {0};
    file_list("/dev/shm", &names);
    for (uint32_t i = 0; i < names.count; i++)
        if (text_starts(names.items[i], "mpich_shar_tmp") || text_starts(names.items[i], "Intel_MPI_"))
            strings_add_format(&suspects, " /dev/shm/%s\n", names.items[i]);
    /* Other jobs use the same names, so only a mapping shows whose it is. */
    struct processes all = suspects.count ? proc_descendants(getpid()) : (struct processes){0};
    for (size_t i = 0; i < all.count; i++) {
        struct buffer maps = {0};
        proc_file(all.items[i].pid, "maps", &maps);
        for (uint32_t s = 0; s < suspects.count; s++)
            if (strstr(buffer_text(&maps), suspects.items[s]))
                strings_take(&segments, mem_copy(suspects.items[s] + 1, strlen(suspects.items[s]) - 2));
        buffer_free(&maps);
    }
    free(all.items);
    strings_free(&suspects);
    strings_free(&names);
}

struct strings scratch_leftover_files(const char *path)
{
    struct strings files = {0};
    struct buffer list = {0};
    char *name = text_format("%s/" LEFTOVER_LIST, path);
    file_read(name, &list, 16 << 20);
    const char *start = buffer_text(&list);
    for (const char *at = start; at < start + list.size; at += strlen(at) + 1)
        if (is_mine(at, S_IFREG) && !strings_have(&files, at))
            strings_add(&files, at);
    buffer_free(&list);
    free(name);
    return files;
}

void scratch_remove_path(const char *path)
{
    if (!is_mine(path, S_IFDIR))
        return;
    struct strings files = scratch_leftover_files(path);
    for (uint32_t i = 0; i < files.count; i++)
        unlink(files.items[i]);
    strings_free(&files);
    file_remove_tree(path);
}

void scratch_remove(const struct job *job, uint32_t node)
{
    for (uint32_t i = 0; i < segments.count; i++)
        if (is_mine(segments.items[i], S_IFREG))
            unlink(segments.items[i]);
    for (int use = SCRATCH_LIBRARY; use <= (job->staged ? SCRATCH_STAGE : SCRATCH_LIBRARY); use++) {
        struct strings tries = directories(use);
        for (uint32_t i = 0; i < tries.count; i++) {
            char *path = path_in(tries.items[i], job, node, use);
            scratch_remove_path(path);
            free(path);
        }
        strings_free(&tries);
    }
}

/* The prefix, a job id, and a dash before a number: nothing that a user would name a directory. */
static bool has_scratch_name(const char *name)
{
    if (!text_starts(name, SCRATCH_PREFIX))
        return false;
    const char *id = name + strlen(SCRATCH_PREFIX);
    return strspn(id, "0123456789abcdef") == JOB_ID_SIZE && id[JOB_ID_SIZE] == '-' &&
           strspn(id + JOB_ID_SIZE + 1, "0123456789") > 0;
}

struct strings scratch_list(void)
{
    struct strings tries = directories(SCRATCH_STAGE), paths = {0};
    for (uint32_t i = 0; i < tries.count; i++) {
        struct strings names = {0};
        file_list(tries.items[i], &names);
        for (uint32_t n = 0; n < names.count; n++)
            if (has_scratch_name(names.items[n]))
                strings_add_format(&paths, "%s/%s", tries.items[i], names.items[n]);
        strings_free(&names);
    }
    strings_free(&tries);
    return paths;
}

static bool made_elsewhere(int directory)
{
    struct utsname system;
    char host[sizeof system.nodename] = "";
    return readlinkat(directory, HOST_LINK, host, sizeof host - 1) > 0 && uname(&system) == 0 &&
           !text_equal(host, system.nodename);
}

enum scratch_state scratch_examine(const char *path)
{
    int fd = is_mine(path, S_IFDIR) ? open_directory(path) : -1;
    enum scratch_state state = fd < 0 || made_elsewhere(fd)                 ? SCRATCH_FOREIGN
                               : flock(fd, LOCK_SH | LOCK_NB) < 0           ? SCRATCH_LIVE
                               : faccessat(fd, LEFTOVER_LIST, F_OK, 0) == 0 ? SCRATCH_DEAD
                                                                            : SCRATCH_UNFINISHED;
    file_close(&fd);
    return state;
}
