/*
 * The MPI service of one node: PMI-1, PMI-2 and PMIx over one store, one barrier, one abort and one spawn.
 * It does no I/O and reads no clock. Bytes and facts come in through these functions and leave through
 * the hooks, which never call back into the service.
 *
 * The services of a job talk along the tree in messages that only they read. Each edge keeps their order.
 */
#ifndef PMI_SERVICE_H
#define PMI_SERVICE_H

#include "common/environ.h"
#include "mpilite.h"

struct service;
struct client; /* one connection of a rank */

enum client_kind { CLIENT_PMI, CLIENT_PMIX };

struct spawn_request {
    uint32_t proc;    /* who asks */
    struct app *apps; /* `env` holds only what the request adds; `directory` is "" or as given */
    char **hosts;     /* for each app, the `host` hint or "" */
    uint32_t app_count;
    struct strings preput;
    uint32_t turn; /* by the `map_by` hint, each host gets so many ranks in turn; or 0 */
};

struct service_hooks {
    /* Queues bytes for the connection that was opened with `handle`. */
    void (*reply)(void *handle, struct reader bytes);
    /* Sends a message to the parent. Never called on the head. */
    void (*send_up)(struct reader message);
    /*
     * Sends a message to the child whose subtree holds `node`, or with ALL_NODES to every child.
     * It must be kept for a child that has yet to join.
     */
    void (*send_down)(uint32_t node, struct reader message);
    /* Whether `node` is this one or lies below it. It may be any number up to MAX_HOSTS. */
    bool (*below)(uint32_t node);
    /* A rank here aborts the job. `text` may be "". */
    void (*abort)(uint32_t proc, int code, const char *text);
    /* A rank here asks for a new world. The request is borrowed; service_spawned brings the answer. */
    void (*spawn)(uint32_t ticket, const struct spawn_request *request);
    /*
     * On the head: `proc` is gone without having entered a barrier that others wait in, or without having
     * begun MPI as another rank of its world has. It may be called again for the same proc.
     * Returns true to release them (PMI reports a failure, PMIx success), false if the job ends instead.
     */
    bool (*left_barrier)(uint32_t proc);
    /* A file that the job's MPI library made on this node, and would leave behind if it were killed. */
    void (*leftover_file)(const char *path);
    /* A directory, inside the scratch directory, that must exist before the next reply is read. */
    void (*make_directory)(const char *path);
    /* A line about a rank here. */
    void (*log)(enum note level, uint32_t proc, const char *text);
};

/* The strings are borrowed for the service's life. */
struct service_config {
    uint32_t node;
    const char *host;       /* this node's name */
    const char *job;        /* unique for each run and attempt; letters, digits and '-' */
    const char *secret;     /* 32 hexadecimal digits, the same on all nodes */
    const char *fabric_key; /* another 32, for PSM2 */
    const char *scratch;    /* "" if there is none */
    uint32_t universe;
    uint16_t pmix_port; /* 0 if there is no listener */
    bool tolerant;      /* --on-failure continue */
    bool pmi_port;      /* PMI-1 is served at the port too */
};

struct service *service_create(const struct service_config *config, const struct service_hooks *hooks);
/* Close its clients first. */
void service_destroy(struct service *service);

/*
 * Every node learns every world, in order, and the world is borrowed for the service's life. A message
 * from the parent may overtake the world that it speaks of.
 */
void service_add_world(struct service *service, const struct world *world);
/* MPI_UNIVERSE_SIZE. */
uint32_t service_universe(const struct service *service);
/* Records where a rank here is bound, before it starts. The strings are copied. */
void service_bind(struct service *service, uint32_t proc, const char *cpus, const char *locality);
/*
 * These set what a rank here needs, but for PMI_FD: what it shares with its app's other ranks, and the
 * rest.
 */
void service_set_shared_variables(struct service *service, uint32_t proc, struct environment *env);
void service_set_rank_variables(struct service *service, uint32_t proc, struct environment *env);

/* A PMI connection belongs to `proc`. A PMIx one names its rank itself; its uid is already checked. */
struct client *client_open(struct service *service, enum client_kind kind, uint32_t proc, void *handle);
/* Serves and consumes the first request of `input`. False if that is not whole, or the client has failed or
 * must wait. */
bool client_serve(struct client *client, struct buffer *input);
/* Whether to stop reading from it until it has been sent another reply. */
bool client_must_wait(const struct client *client);
/* Every reply so far has been written to its connection. */
void client_drained(struct client *client);
/* Its rank has ended, so what is left of its input is served without waiting. */
void client_end(struct client *client);
/* NULL, or why the connection must be closed once its replies are sent. */
const char *client_error(const struct client *client);
/* What it has turned out to speak, once client_proc knows its rank. */
enum client_kind client_kind(const struct client *client);
/* Whose connection it is; false until a PMIx handshake has passed. */
bool client_proc(const struct client *client, uint32_t *proc);
void client_close(struct client *client);

void service_from_parent(struct service *service, struct reader message);
void service_from_child(struct service *service, struct reader message);
/* `world` is the new world's index, or 0 if the spawn failed. */
void service_spawned(struct service *service, uint32_t ticket, uint32_t world);
/* A rank here has ended, and its connections are closed. Call it before the news of that leaves the node. */
void service_leaving(struct service *service, uint32_t proc);
/* A proc has ended. Told on its node and on each one above it, after all that it sent. May be repeated. */
void service_gone(struct service *service, uint32_t proc);
/* With `tolerant`: a proc has failed. Told on every node; it is also gone. */
void service_failed(struct service *service, uint32_t proc);
/* What `below` answers has changed. */
void service_rerouted(struct service *service);
/* Call about once a second while service_waiting holds. `now` is in milliseconds. */
void service_tick(struct service *service, uint64_t now);

/* Whether a rank here waits for anything: a barrier, a key, a name. */
bool service_waiting(const struct service *service);
/* Whether a rank here has ever begun to use the service; and whether it has not finalized since. */
bool service_began(const struct service *service, uint32_t proc);
bool service_unfinished(const struct service *service, uint32_t proc);
/*
 * If a rank here has been in one barrier for `timeout` milliseconds of ticks, returns the barrier's
 * description, which any node can give to service_is_missing. Otherwise `bad`. Borrowed until the next call.
 */
struct reader service_slow_barrier(struct service *service, uint64_t timeout);
/* Whether a live rank here is a member of that barrier and has not entered it. */
bool service_is_missing(const struct service *service, struct reader barrier, uint32_t proc);
/* Whether one has entered it, and has passed an earlier one. */
bool service_waits_after_start_up(const struct service *service, struct reader barrier, uint32_t proc);

#endif
