#include "keeper/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/helper.h"
#include "common/stage_wire.h"

static struct {
    char *root, *path;
    struct link *link;
    int file;
    bool failed;
} stage = {.file = -1};

bool stage_has_begun(void)
{
    return stage.root != NULL;
}

char *stage_begin(const char *scratch)
{
    stage.root = text_format("%s/work", scratch);
    helper_waits_for(stage.root);
    stage.failed = !*scratch || mkdir(stage.root, 0700) < 0;
    helper_waits_for(NULL);
    return stage.failed
               ? text_copy("cannot stage files: no temporary directory is writable and allows programs")
               : NULL;
}

static bool apply(struct reader *records)
{
    enum stage_record kind = get_u8(records);
    if (kind != STAGE_DATA) {
        free(stage.path);
        stage.path = text_format("%s/%s", stage.root, get_string(records));
    }
    helper_waits_for(stage.path);
    if (kind == STAGE_DATA) {
        struct reader bytes = get_bytes(records);
        return file_write(stage.file, bytes.data, bytes.size);
    }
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

char *stage_write(struct reader *records)
{
    char *problem = NULL;
    while (records->size && !stage.failed)
        if (!apply(records)) {
            stage.failed = true;
            problem = text_format("cannot stage %s: %s; TMPDIR on that node chooses the place", stage.path,
                                  strerror(errno));
            stage_end();
        }
    helper_waits_for(NULL);
    return problem;
}

static void report(char *problem)
{
    struct buffer body = {0};
    if (!problem)
        return;
    put_string(&body, problem);
    link_post(stage.link, MSG_LOST, 0, 0, &body);
    free(problem);
}

void stage_open(const struct job *job, uint32_t node, struct link *link, const char *scratch)
{
    (void)job, (void)node;
    stage.link = link;
    report(stage_begin(scratch));
}

void stage_receive(const struct frame *frame)
{
    struct reader records = frame->body;
    report(stage_write(&records));
    link_post(stage.link, MSG_ACK, 0, frame->tag, NULL);
}

void stage_resolve(char **directory)
{
    if (!stage.root || **directory == '/')
        return;
    char *relative = *directory;
    *directory = text_format("%s/%s", stage.root, relative);
    free(relative);
}

void stage_end(void)
{
    helper_waits_for(stage.path);
    file_close(&stage.file);
    helper_waits_for(NULL);
}
