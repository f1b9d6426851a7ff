#include "keeper/segments.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "common/scratch.h"

#define DIRECTORY "/dev/shm"

enum { LARGEST_MAPS = 16 << 20 };

static bool is_segment(const char *path)
{
    return text_starts(path, DIRECTORY "/mpich_sh") || text_starts(path, DIRECTORY "/mpich_vci_") ||
           text_starts(path, DIRECTORY "/Intel_MPI_");
}

/* The directory itself is not touched, because the ranks' signal must not wait for it. */
void segments_note_mapped(void)
{
    struct processes all = proc_descendants(getpid());
    for (size_t i = 0; i < all.count; i++) {
        struct buffer maps = {0};
        /* A process that hangs in mmap holds up whoever reads its mappings. */
        char *name = text_format("the file that process %d is mapping", all.items[i].pid);
        char *file = text_format("/proc/%d/maps", all.items[i].pid);
        file_read_as(file, name, &maps, LARGEST_MAPS);
        free(file);
        for (char *rest = buffer_text(&maps); rest;) {
            const char *path = strchr(strsep(&rest, "\n"), '/');
            if (path && is_segment(path) && !strstr(path, " (deleted)"))
                scratch_note_leftover(path);
        }
        free(name);
        buffer_free(&maps);
    }
    free(all.items);
}

static bool is_unfilled(const char *path, uint64_t from, uint64_t to)
{
    WAITING_FOR(path);
    struct stat status;
    if (file_lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_blocks * 512 >= GREATER(status.st_size, 1))
        return false;
    uint64_t changed = (uint64_t)status.st_ctim.tv_sec * 1000 + (uint64_t)status.st_ctim.tv_nsec / 1000000;
    int fd = changed >= from && changed <= to
                 ? file_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                 : -1;
    /* The kernel grants this lease only if nobody else has the file open or mapped, in any namespace. */
    bool unused = fd >= 0 && fcntl(fd, F_SETLEASE, F_WRLCK) == 0;
    file_close(&fd);
    return unused;
}

void segments_note_unfilled(uint64_t from, uint64_t to)
{
    struct strings names = {0};
    file_list(DIRECTORY, &names);
    for (uint32_t i = 0; i < names.count; i++) {
        char *path = text_format(DIRECTORY "/%s", names.items[i]);
        if (is_segment(path) && is_unfilled(path, from, to))
            scratch_note_leftover(path);
        free(path);
    }
    strings_free(&names);
}

uint64_t segments_size_if_full(uint64_t memory)
{
    enum { NO_ROOM = 1 << 20, SMALL = 1 << 30 };
    struct statvfs mount;
    bool known = scratch_in_memory() >= 0 ? fstatvfs(scratch_in_memory(), &mount) == 0
                                          : file_statvfs(DIRECTORY, &mount) == 0;
    uint64_t size = known ? (uint64_t)mount.f_blocks * mount.f_frsize : 0;
    return size && (uint64_t)mount.f_bavail * mount.f_frsize < NO_ROOM + (size <= SMALL ? memory : 0) ? size
                                                                                                      : 0;
}
