/*
 * Accepts connections on the event loop. Out of descriptors, it backs off, and callers wait in the
 * backlog.
 */
#ifndef BASE_ACCEPTOR_H
#define BASE_ACCEPTOR_H

#include "base/loop.h"

struct acceptor {
    int listener;
    void (*on_connection)(void *context, int fd); /* takes the descriptor */
    void *context;
    struct watch watch;
    struct timer back_off;
};

/* Borrows the listener. An acceptor that runs may be started again, and any may be stopped. */
void acceptor_start(struct acceptor *acceptor, int listener, void (*on_connection)(void *, int),
                    void *context);
void acceptor_stop(struct acceptor *acceptor);

#endif
