/*
 * A writer: a helper of the front that writes to files which can hang. It gets MSG_HELPER frames, whose tag
 * is one of these. It exits once the front has hung up and all is written.
 */
#ifndef FRONT_WRITER_MAIN_H
#define FRONT_WRITER_MAIN_H

#include "front/output_queue.h"

enum writer_message {
    /* From the front. */
    WRITER_WRITE, /* node: a queue; bytes */
    WRITER_OPEN,  /* node: a ticket; u8 whether to make its directories, and a path */
    WRITER_DROP,  /* from now on, output that a reader does not take is dropped; events still wait */
    /* To the front. */
    WRITER_WROTE,  /* node: how many more bytes of WRITER_WRITE are written or dropped */
    WRITER_OPENED, /* node: the ticket; u32 errno or 0, u32 the queue, u8 whether it is a terminal, and the
                      path */
    WRITER_FAILED, /* node: a queue; u32 errno */
    WRITER_LOG_FAILED, /* the same, if only events are lost */
};

/* Milliseconds for which a blocked reader is waited for, once nothing more will come. */
enum { WRITER_LAST_WAIT = 3000 };

struct writer_setup {
    /* The event log, or NULL. Its lines come on a socket of their own, as common/event_file.h says. */
    struct output_queue *log;
    int log_socket;
    bool opens_files;
    int unwanted; /* an inherited descriptor to close, or -1 */
};

/* Runs in the helper, whose socket to the front is `fd`. */
void writer_main(int fd, struct writer_setup *setup);

#endif
