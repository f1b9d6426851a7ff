#include "files/head/fetch_write.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/task.h"
#include "files/head/fetch_store.h"
#include "files/head/internal.h"
#include "files/wire/fetch.h"

static void tell(enum storer_news kind, uint32_t node, const char *text, size_t size)
{
    struct buffer body = {0};
    if (text)
        put_string(&body, text);
    else
        put_u32(&body, (uint32_t)size);
    task_send(&(struct frame){MSG_HELPER, node, kind, reader_of(body.data, body.size)});
    buffer_free(&body);
}

static void differs(const char *path)
{
    tell(STORER_DIFFERS, HEAD, path, 0);
}

static void take(struct fetch_store *store, struct frame *frame)
{
    if (frame->tag == FETCH_END) {
        const char *problem = get_string(&frame->body);
        bool stored = fetch_store_end(store, frame->node) && !*problem;
        tell(stored ? STORER_STORED : STORER_FAILED, frame->node, *problem ? problem : "not all has come", 0);
        tell(STORER_TOOK, frame->node, NULL, 0);
        return;
    }
    char *problem = fetch_store_write(store, frame->node, frame->body);
    if (problem)
        tell(STORER_FAILED, frame->node, problem, 0);
    tell(STORER_TOOK, frame->node, NULL, frame->body.size);
    free(problem);
}

void fetch_write_main(void *context)
{
    (void)context;
    struct fetch_store *store =
        fetch_store_create(files_head.plan->fetch, &files_head.attempt->job, files_head.hosts,
                           files_head.plan->host_count + 1, differs);
    umask(0);
    for (struct frame frame; task_receive(&frame);)
        take(store, &frame);
    fetch_store_destroy(store);
}
