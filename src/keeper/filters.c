#include "keeper/filters.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/table.h"

static struct {
    struct table own_pipes; /* by inode */
    struct table cpu;       /* by pid, of each process in a pipeline: its CPU time at the last look */
    struct process filter;  /* the last one found; its pid is 0 before that */
    uint64_t worked_at;
} filters;

void filters_note_stdin(int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode))
        table_set_index(&filters.own_pipes, reader_of(&status.st_ino, sizeof status.st_ino), 0);
}

/* What poll says of the process's stdin, or -1 if that is no pipe of the user's. It asks no file system. */
static int poll_stdin(pid_t pid)
{
    static const char pipe_prefix[] = "pipe:[";
    char *path = text_format("/proc/%d/fd/0", pid), target[64] = "";
    file_readlink(path, target, sizeof target - 1);
    ino_t inode = (ino_t)strtoull(target + sizeof pipe_prefix - 1, NULL, 10);
    bool is_users = text_starts(target, pipe_prefix) &&
                    table_get_index(&filters.own_pipes, reader_of(&inode, sizeof inode)) == NO_INDEX;
    struct pollfd pipe = {is_users ? file_open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1, POLLIN, 0};
    int events = pipe.fd >= 0 && poll(&pipe, 1, 0) >= 0 ? pipe.revents : -1;
    file_close(&pipe.fd);
    free(path);
    return events;
}

const struct process *filters_find_busy(uint32_t grace)
{
    struct processes all = proc_descendants(getpid());
    bool has_input = false;
    for (const struct process *process = all.items; process < all.items + all.count; process++) {
        struct reader pid = reader_of(&process->pid, sizeof process->pid);
        uint32_t cpu = table_get_index(&filters.cpu, pid);
        int events = poll_stdin(process->pid);
        /* A process may close its stdin before it has written its result. */
        if (events < 0 && cpu == NO_INDEX)
            continue;
        if (events > 0 && events & POLLHUP) {
            filters.filter = *process;
            has_input |= events & POLLIN;
        }
        if (process->state == 'R' || process->state == 'D' || cpu != (uint32_t)process->cpu)
            filters.worked_at = loop_now();
        table_set_index(&filters.cpu, pid, (uint32_t)process->cpu);
    }
    free(all.items);
    bool recent =
        loop_now() - filters.worked_at < (has_input ? GREATER(grace, FILTERS_SETTLE) : FILTERS_SETTLE);
    return recent && filters.filter.pid && proc_alive(&filters.filter) ? &filters.filter : NULL;
}
