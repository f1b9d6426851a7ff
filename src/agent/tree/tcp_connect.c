#include "agent/tree/tcp_connect.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/acceptor.h"
#include "base/file.h"
#include "base/net.h"
#include "base/spawn.h"
#include "base/stream.h"

enum { MOST_CALLERS = 64, CALLER_TIMEOUT = 5000, MOST_ADDRESSES = 16, STAGGER = 50 };

struct link_token link_token_create(uint32_t node)
{
    struct link_token token = {.node = node};
    random_hex(token.hello, TOKEN_SIZE);
    random_hex(token.reply, TOKEN_SIZE);
    return token;
}

void wire_link_token(struct wire wire, struct link_token *token)
{
    WIRE_NUMBER(wire, token->node);
    wire_fixed_text(wire, token->hello, sizeof token->hello);
    wire_fixed_text(wire, token->reply, sizeof token->reply);
}

/* One end of a connection that has not yet shown its token. */
struct handshake {
    void *owner;
    int fd;
    struct watch watch;
    struct timer deadline;
    char bytes[4 + TOKEN_SIZE];
    size_t size;
};

static void drop(void *context)
{
    struct handshake *shake = context;
    watch_stop(&shake->watch);
    timer_stop(&shake->deadline);
    if (shake->owner)
        file_close(&shake->fd);
    *shake = (struct handshake){0};
}

static int release(struct handshake *shake)
{
    int fd = shake->fd;
    shake->owner = NULL;
    drop(shake);
    return fd;
}

/* Reads towards `size` bytes and never past them. Returns 0 when they are there, or else an errno. */
static int gather(struct handshake *shake, size_t size)
{
    ssize_t got = read(shake->fd, shake->bytes + shake->size, size - shake->size);
    if (got <= 0)
        return got ? errno : ECONNRESET;
    shake->size += (size_t)got;
    return shake->size == size ? 0 : EAGAIN;
}

struct tcp_listener {
    int fd;
    uint16_t port;
    struct acceptor acceptor;
    struct handshake callers[MOST_CALLERS];
    const struct link_token *(*find)(uint32_t);
    void (*admit)(uint32_t, int);
};

static void hear_caller(void *context, unsigned events)
{
    (void)events;
    struct handshake *caller = context;
    struct tcp_listener *listener = caller->owner;
    int error = gather(caller, sizeof caller->bytes);
    if (error == EAGAIN)
        return;
    struct reader bytes = reader_of(caller->bytes, caller->size);
    const struct link_token *token = error ? NULL : listener->find(get_u32(&bytes));
    if (token && text_same_secret(bytes.data, token->hello, TOKEN_SIZE) &&
        write(caller->fd, token->reply, TOKEN_SIZE) == TOKEN_SIZE)
        listener->admit(token->node, release(caller));
    else
        drop(caller);
}

static void accept_caller(void *context, int fd)
{
    struct tcp_listener *listener = context;
    /* With no place free the oldest caller gives way, so silent ones cannot keep an agent out. */
    struct handshake *caller = listener->callers;
    for (size_t i = 1; i < MOST_CALLERS; i++)
        if (listener->callers[i].deadline.due < caller->deadline.due)
            caller = &listener->callers[i];
    drop(caller);
    *caller = (struct handshake){.owner = listener, .fd = fd};
    watch_set(&caller->watch, fd, WATCH_READ, hear_caller, caller);
    timer_start(&caller->deadline, CALLER_TIMEOUT, drop, caller);
    hear_caller(caller, WATCH_READ);
}

struct tcp_listener *tcp_listener_open(const struct link_token *(*find)(uint32_t),
                                       void (*admit)(uint32_t, int))
{
    uint16_t port;
    int fd = net_listen(false, &port);
    if (fd < 0)
        return NULL;
    struct tcp_listener *listener = mem_new(1, sizeof *listener);
    listener->fd = fd;
    listener->port = port;
    listener->find = find;
    listener->admit = admit;
    acceptor_start(&listener->acceptor, fd, accept_caller, listener);
    return listener;
}

uint16_t tcp_listener_port(const struct tcp_listener *listener)
{
    return listener ? listener->port : 0;
}

void tcp_listener_close(struct tcp_listener *listener)
{
    if (!listener)
        return;
    for (size_t i = 0; i < MOST_CALLERS; i++)
        drop(&listener->callers[i]);
    acceptor_stop(&listener->acceptor);
    file_close(&listener->fd);
    loop_free(listener);
}

struct tcp_dial {
    struct strings addresses;
    uint16_t port;
    struct link_token token;
    struct handshake calls[MOST_ADDRESSES];
    uint32_t tried, failed;
    int error;
    struct timer next, deadline;
    void (*done)(void *, int, int);
    void *context;
};

void tcp_dial_cancel(struct tcp_dial *dial)
{
    if (!dial)
        return;
    for (size_t i = 0; i < MOST_ADDRESSES; i++)
        drop(&dial->calls[i]);
    timer_stop(&dial->next);
    timer_stop(&dial->deadline);
    strings_free(&dial->addresses);
    loop_free(dial);
}

static void finish(struct tcp_dial *dial, int fd, int error)
{
    tcp_dial_cancel(dial);
    dial->done(dial->context, fd, error);
}

static void time_out(void *context)
{
    finish(context, -1, ETIMEDOUT);
}

static void call_next(void *context);

static void call_failed(struct tcp_dial *dial, struct handshake *call, int error)
{
    drop(call);
    dial->error = dial->error ? dial->error : error;
    if (++dial->failed == dial->addresses.count)
        finish(dial, -1, dial->error);
    else
        timer_start(&dial->next, 0, call_next, dial);
}

static void call_ready(void *context, unsigned events)
{
    struct handshake *call = context;
    struct tcp_dial *dial = call->owner;
    int error = EAGAIN;
    if (events & WATCH_WRITE) {
        struct buffer hello = {0};
        put_u32(&hello, dial->token.node);
        put_raw(&hello, dial->token.hello, TOKEN_SIZE);
        error = write(call->fd, hello.data, hello.size) < 0 ? errno : EAGAIN;
        buffer_free(&hello);
        watch_set(&call->watch, call->fd, WATCH_READ, call_ready, call);
    } else {
        error = gather(call, TOKEN_SIZE);
    }
    if (!error && text_same_secret(call->bytes, dial->token.reply, TOKEN_SIZE))
        finish(dial, release(call), 0);
    else if (error != EAGAIN)
        call_failed(dial, call, error ? error : EPROTO);
}

static void call_next(void *context)
{
    struct tcp_dial *dial = context;
    if (dial->tried == dial->addresses.count)
        return;
    struct handshake *call = &dial->calls[dial->tried];
    call->owner = dial;
    call->fd = net_dial(dial->addresses.items[dial->tried++], dial->port);
    if (call->fd < 0) {
        call_failed(dial, call, errno);
        return;
    }
    watch_set(&call->watch, call->fd, WATCH_WRITE, call_ready, call);
    timer_start(&dial->next, STAGGER, call_next, dial);
}

struct tcp_dial *tcp_dial_start(const struct strings *addresses, uint16_t port,
                                const struct link_token *token, uint32_t milliseconds,
                                void (*done)(void *, int, int), void *context)
{
    struct tcp_dial *dial = mem_new(1, sizeof *dial);
    dial->port = port;
    dial->token = *token;
    dial->done = done;
    dial->context = context;
    /* An address that both have (docker0) leads back here. If all do, the peer is here. */
    struct strings own = net_addresses("");
    for (uint32_t i = 0; i < addresses->count && dial->addresses.count < MOST_ADDRESSES; i++)
        if (!strings_have(&own, addresses->items[i]) && !strings_have(&dial->addresses, addresses->items[i]))
            strings_add(&dial->addresses, addresses->items[i]);
    strings_free(&own);
    if (!dial->addresses.count)
        strings_add(&dial->addresses, "127.0.0.1");
    timer_start(&dial->next, 0, call_next, dial);
    timer_start(&dial->deadline, milliseconds, time_out, dial);
    return dial;
}
