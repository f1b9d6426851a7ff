#include "base/acceptor.h"

#include <errno.h>
#include <stddef.h>
#include <sys/socket.h>

enum { BACK_OFF = 100 };

static void listen_again(void *context);

static void accept_one(void *context, unsigned events)
{
    (void)events;
    struct acceptor *acceptor = context;
    int fd = accept4(acceptor->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        acceptor->on_connection(acceptor->context, fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        /* The listener stays readable, so trying again at once would spin. */
        watch_stop(&acceptor->watch);
        timer_start(&acceptor->back_off, BACK_OFF, listen_again, acceptor);
    }
}

static void listen_again(void *context)
{
    struct acceptor *acceptor = context;
    watch_set(&acceptor->watch, acceptor->listener, WATCH_READ, accept_one, acceptor);
}

void acceptor_start(struct acceptor *acceptor, int listener, void (*on_connection)(void *, int),
                    void *context)
{
    acceptor_stop(acceptor);
    acceptor->listener = listener;
    acceptor->on_connection = on_connection;
    acceptor->context = context;
    listen_again(acceptor);
}

void acceptor_stop(struct acceptor *acceptor)
{
    watch_stop(&acceptor->watch);
    timer_stop(&acceptor->back_off);
}
