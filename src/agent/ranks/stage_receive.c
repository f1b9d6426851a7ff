#include "agent/ranks/stage_receive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/core/self.h"
#include "base/file.h"
#include "common/scratch.h"
#include "common/stage_wire.h"

static struct {
    char *root, *path;
    int file;
    bool failed;
} stage = {.file = -1};

static bool make_root(void)
{
    const struct agent *self = agent_self();
    const char *scratch = scratch_create(self->job, self->node, SCRATCH_STAGE);
    stage.root = text_format("%s/work", scratch);
    return *scratch && mkdir(stage.root, 0700) == 0;
}

static bool apply(struct reader *records)
{
    enum stage_record kind = get_u8(records);
    if (kind == STAGE_DATA) {
        struct reader bytes = get_bytes(records);
        return file_write(stage.file, bytes.data, bytes.size);
    }
    free(stage.path);
    stage.path = text_format("%s/%s", stage.root, get_string(records));
    /* Some file systems tell of a full disk only now. */
    bool closed = stage.file < 0 || close(stage.file) == 0;
    stage.file = -1;
    if (kind == STAGE_DIRECTORY)
        return mkdir(stage.path, 0700) == 0;
    if (kind == STAGE_LINK)
        return symlink(get_string(records), stage.path) == 0;
    if (kind == STAGE_FILE)
        return (stage.file = open(stage.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0;
    return closed && chmod(stage.path, get_u32(records) & 0777) == 0;
}

void stage_receive(struct frame *frame)
{
    if (agent_self()->idle)
        return;
    if (!stage.root && !make_root()) {
        stage.failed = true;
        agent_fault(PHASE_RANKS,
                    "cannot stage files: no temporary directory is writable and allows programs");
    }
    while (frame->body.size && !stage.failed)
        if (!apply(&frame->body)) {
            stage.failed = true;
            agent_fault(PHASE_RANKS, "cannot stage %s: %s; TMPDIR on that node chooses the place", stage.path,
                        strerror(errno));
            file_close(&stage.file);
        }
}

char *stage_resolve(const char *directory)
{
    return stage.root && *directory != '/' ? text_format("%s/%s", stage.root, directory)
                                           : text_copy(directory);
}
