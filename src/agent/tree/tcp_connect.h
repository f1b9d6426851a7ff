/*
 * Making a TCP connection between two agents. The caller sends a token and the listener answers with
 * another; both came through the remote shell. Nothing else is read from a stranger.
 */
#ifndef AGENT_TREE_TCP_CONNECT_H
#define AGENT_TREE_TCP_CONNECT_H

#include "base/text.h"

enum { TOKEN_SIZE = 32 };

struct pass {
    uint32_t node;
    char hello[TOKEN_SIZE + 1], reply[TOKEN_SIZE + 1];
};

struct pass pass_create(uint32_t node);
void put_pass(struct buffer *buffer, const struct pass *pass);
struct pass get_pass(struct reader *reader);

struct door;

/* `find` gives the pass that a node may still use, or NULL. `admit` takes the connection. NULL on failure. */
struct door *door_open(const struct pass *(*find)(uint32_t node), void (*admit)(uint32_t node, int fd));
/* 0 for NULL. */
uint16_t door_port(const struct door *door);
void door_close(struct door *door);

struct dial;

/*
 * Tries the addresses, each a little after the one before, but for those that this host has too.
 * Calls `done` once, from the loop, with a connection or with -1 and an errno; the dial is then gone.
 */
struct dial *dial_start(const struct strings *addresses, uint16_t port, const struct pass *pass,
                        uint32_t milliseconds, void (*done)(void *context, int fd, int error), void *context);
void dial_cancel(struct dial *dial);

#endif
