/*
 * Making a TCP connection between two agents. The caller sends a token and the listener answers with
 * another; both came through the remote shell. Nothing else is read from a stranger.
 */
#ifndef AGENT_TREE_TCP_CONNECT_H
#define AGENT_TREE_TCP_CONNECT_H

#include "base/wire.h"

enum { TOKEN_SIZE = 32 };

/* The two secrets of one link: `hello` proves the caller, and `reply` the listener. */
struct link_token {
    uint32_t node;
    char hello[TOKEN_SIZE + 1], reply[TOKEN_SIZE + 1];
};

struct link_token link_token_create(uint32_t node);
void wire_link_token(struct wire wire, struct link_token *token);

struct tcp_listener;

/*
 * Listens for children. `find` gives the token that a node may still use, or NULL. `admit` takes the
 * connection. Returns NULL if no port can be had.
 */
struct tcp_listener *tcp_listener_open(const struct link_token *(*find)(uint32_t node),
                                       void (*admit)(uint32_t node, int fd));
/* Returns 0 for a NULL listener. */
uint16_t tcp_listener_port(const struct tcp_listener *listener);
void tcp_listener_close(struct tcp_listener *listener);

struct tcp_dial;

/*
 * Tries the addresses, each a little after the one before, and leaves out those that this host has too. Calls
 * `done` once, from the loop, with a connection or with -1 and an errno. The dial is then freed.
 */
struct tcp_dial *tcp_dial_start(const struct strings *addresses, uint16_t port,
                                const struct link_token *token, uint32_t milliseconds,
                                void (*done)(void *context, int fd, int error), void *context);
void tcp_dial_cancel(struct tcp_dial *dial);

#endif
