/* Where results outlast a reboot. /tmp is no such place: it is in memory, or is emptied at each boot. */
#include "files/node.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "common/scratch.h"
#include "common/task.h"

enum { PATIENCE = 1000, PLACES = 2 };
/* A disk is taken if it has this much room, or half of what /tmp has. A board's may be a few MiB of flash. */
#define AMPLE_ROOM ((uint64_t)4 << 30)

static const char *place_at(uint32_t index)
{
    const char *home = text_variable("HOME");
    return !index ? "/var/tmp" : home && *home == '/' ? home : "";
}

static uint64_t room_in(const char *path)
{
    struct statvfs mount;
    return file_statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOEXEC)
               ? (uint64_t)mount.f_bavail * mount.f_frsize
               : 0;
}

static bool is_fit(const char *path)
{
    int fd = file_open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool on_disk = fd >= 0 && !file_is_in_memory(fd, path) && !file_may_hang(fd, path);
    file_close(&fd);
    return on_disk && file_access(path, W_OK) == 0 && room_in(path) > LESSER(room_in("/tmp") / 2, AMPLE_ROOM);
}

static void look(void *context)
{
    (void)context;
    for (uint32_t index = 0; index < PLACES; index++)
        if (is_fit(place_at(index))) {
            task_post(index, NULL);
            return;
        }
}

static void hear(void *context, struct frame *frame)
{
    *(const char **)context = place_at(frame->tag);
}

/* Either may be on a file server that hangs, which must not cost a job that could do without. */
const char *stage_lasting_place(const struct job *job, char **warning)
{
    const char *found = NULL;
    struct task_end end = {0};
    /* This tells the agent why the keeper answers no heartbeat meanwhile. */
    WAITING_FOR(place_at(0));
    if (!scratch_is_chosen())
        task_run(&(struct task_plan){look, hear, .context = (void *)&found, .patience = PATIENCE,
                                     .may_idle = true, .hang = HANG_LASTING_PLACE},
                 &end);
    *warning = end.outcome == TASK_HUNG && job->settings.fetch ? text_copy(end.message) : NULL;
    free(end.message);
    return found;
}
