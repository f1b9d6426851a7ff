#include "files/head/fetch_write.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "files/head/fetch_store.h"
#include "files/head/internal.h"
#include "files/wire/fetch.h"
#include "transport.h"

enum { READ_SIZE = 512 << 10 };

static struct buffer news;

static void tell(enum writer_news kind, uint32_t node, const char *text, size_t size)
{
    struct buffer body = {0};
    if (text)
        put_string(&body, text);
    else
        put_u32(&body, (uint32_t)size);
    put_frame(&news, &(struct frame){MSG_HELPER, node, kind, reader_of(body.data, body.size)});
    buffer_free(&body);
}

static void differs(const char *path)
{
    tell(WRITER_DIFFERS, HEAD, path, 0);
}

static void take(struct fetch_store *store, struct frame *frame)
{
    if (frame->tag == FETCH_END) {
        const char *problem = get_string(&frame->body);
        bool stored = fetch_store_end(store, frame->node) && !*problem;
        tell(stored ? WRITER_STORED : WRITER_FAILED, frame->node, *problem ? problem : "not all has come", 0);
        tell(WRITER_WROTE, frame->node, NULL, 0);
        return;
    }
    char *problem = fetch_store_write(store, frame->node, frame->body);
    if (problem)
        tell(WRITER_FAILED, frame->node, problem, 0);
    tell(WRITER_WROTE, frame->node, NULL, frame->body.size);
    free(problem);
}

void fetch_write_main(int fd, void *context)
{
    (void)context;
    struct fetch_store *store =
        fetch_store_create(files_head.plan->fetch, &files_head.attempt->job, files_head.hosts,
                           files_head.plan->host_count + 1, differs);
    struct buffer in = {0};
    struct frame frame;
    umask(0);
    for (bool heard = true, bad; heard;) {
        if (frame_take(&in, &frame, &bad)) {
            take(store, &frame);
            heard = file_write(fd, news.data, news.size);
            news.size = 0;
        } else {
            ssize_t got = read(fd, buffer_room(&in, READ_SIZE), READ_SIZE);
            heard = got > 0;
            in.size += heard ? (size_t)got : 0;
        }
    }
    fetch_store_destroy(store);
}
