/*
 * What the files of the MPI service share.
 *
 * An engine (pmi12/wire.c, pmix/connection.c) turns a client's bytes into a call. If it cannot reply at once,
 * it holds the call as a request, which either enters a barrier or puts a question to some node. Questions
 * and answers are messages even when that node is this one, so one node and many run the same code.
 */
#ifndef PMI_CORE_INTERNAL_H
#define PMI_CORE_INTERNAL_H

#include "base/table.h"
#include "pmi/service.h"

enum {
    MAX_LINE = 64 << 10,        /* a PMI request, a PMIx event, the names of one PMIx request */
    MAX_SPAWN = 1 << 20,        /* all the lines of a PMI-1 spawn */
    MAX_HANDSHAKE = 1 << 10,    /* PMIx */
    MAX_PMIX_REQUEST = 4 << 20, /* enough to list 65,536 members one by one */
    MAX_STORED = 16 << 20,      /* for each rank, in the store */
    MAX_HELD = 16 << 20,        /* for each rank, in requests; each costs REQUEST_COST and its size */
    REQUEST_COST = 64 << 10,
    MAX_NAMED = 16 << 20, /* all published names */
};

#define NONE UINT32_MAX
#define NOTHING reader_of(NULL, 0)
#define ABSENT ((struct reader){"", 0, true})

static inline struct reader contents(const struct buffer *buffer)
{
    return reader_of(buffer->data, buffer->size);
}

/* A world as this node sees it. */
struct view {
    const struct world *world;
    struct rank *ranks; /* those here, ascending */
    uint32_t rank_count;
    uint32_t node_count, node_number;     /* node_number: of this node, as number_nodes gives it */
    char *name;                           /* the kvsname */
    char *mapping;                        /* PMI_process_mapping */
    struct strings commands, directories; /* by app; a directory is "" if it differs from node to node */
    bool broken;                          /* its PMI barrier can never pass again */
    bool begun;                           /* a rank of it has begun MPI: here, or for the head anywhere */
    bool *skipped;  /* on the head: by rank, whether it ended without beginning and is yet to be judged */
    bool retired;   /* it ended long ago: its keys are gone, and its ranks go once it has no users */
    uint32_t gone;  /* on the head: procs that have ended */
    uint32_t users; /* the clients and requests that point at its ranks */
};

struct rank {
    struct view *view;
    uint32_t proc, number, appnum;
    uint32_t node_rank; /* among the ranks of all worlds here */
    char *cpus, *locality;
    bool began, left, passed_barrier;
    bool unfinished[2]; /* by client_kind */
    /* A script may run several MPI programs in turn, and one must not read what the last one left. */
    uint32_t pmi_runs, pmix_runs;
    struct client *pmix;
    int64_t held, stored;
};

struct client {
    struct service *service;
    struct rank *rank; /* NULL before a PMIx handshake */
    void *handle;
    /* Serves the first request of `input`, and returns its size; 0 if it is not whole. */
    size_t (*engine)(struct client *client, struct reader input);
    const char *error;

    struct strings spawn; /* PMI-1: the fields of a spawn so far */
    size_t spawn_size;
    uint32_t spawn_blocks, spawn_ends;
    bool aborted; /* PMI-1: the message of an abort may run on for lines */
    bool doubles; /* PMI-2: it writes a ';' in a value twice */

    uint32_t version; /* PMIx: of its libpmix, as 0xMMmmpp */
    size_t padding;   /* of its headers */
    bool committed, fenced;
    struct interest *interests;
    uint32_t interest_count;
    struct client *next_listener;
    uint32_t notifying;   /* its notifications that the head has yet to answer */
    size_t events_unread; /* bytes, since it last had nothing left to read */
    bool ended;           /* its rank has, and no reply will be read */
};

enum proc_state { ALIVE, GONE, FAILED };

struct node_state {
    uint32_t live;           /* procs */
    uint64_t unacknowledged; /* bytes of events */
};

struct service {
    struct service_config config;
    struct service_hooks hooks;
    /* Takes a message that this node has made. It is routed like one from a child, by dispatch.c. */
    void (*post)(struct service *service, struct reader message);
    struct view **views;
    uint8_t *proc_states; /* of all procs */
    uint32_t view_count, proc_count;
    uint32_t rank_count, live_count; /* of all worlds here */
    struct buffer ended; /* on the head: the worlds that have ended but are not retired, as u32s */

    struct pending_request *requests; /* the newest first, as in `parked` */
    struct parked *parked;
    uint32_t tickets;
    uint64_t now;

    struct table store, fresh_set;
    struct table *world_stores; /* by index: the keys that belong to a world */
    uint32_t world_store_count;
    struct buffer fresh; /* the keys that have yet to spread from here */

    struct barrier *barriers;
    uint32_t contexts;
    bool port_closed; /* to PMI-1 */

    struct name *names; /* the oldest first */
    size_t named;

    struct buffer events;
    uint32_t event_serial;
    struct client *listeners; /* the clients that have interests */
    uint64_t events_owed;     /* bytes that this node has yet to acknowledge */
    struct node_state *nodes; /* on the head */
    uint32_t node_count;
};

/* lookup.c */

/* These two return NULL for a proc that is unknown; the second also for one on another node. */
struct view *service_view(const struct service *service, uint32_t proc);
struct rank *service_rank(const struct service *service, uint32_t proc);
uint32_t service_node(const struct service *service, uint32_t proc);
/* An unknown proc is ALIVE: it is of a world that a question has overtaken. */
enum proc_state service_proc_state(const struct service *service, uint32_t proc);
/* The kvsname of a world, handed over. */
char *pmi_world_name(const struct service *service, uint32_t index);
/* Frees the parts of a view that only a running world needs, if it is retired and has no users. */
void view_trim(struct view *view);
/* A client or a request no longer points at this rank, which may be freed. */
void rank_release(const struct rank *rank);

/* client.c */

/* Sends the bytes and frees them. */
void client_send(const struct client *client, struct buffer *bytes);
void client_log(const struct client *client, const char *format, ...) PRINTF(2, 3);
/* Records why the connection must end. Returns 0, for an engine to return. */
size_t client_fail(struct client *client, const char *reason);

/* request.c: calls that wait */

enum topic {
    /* Along one edge. */
    TOPIC_KEYS,
    TOPIC_ARRIVE,
    TOPIC_WITHDRAW,
    TOPIC_RELEASE,
    TOPIC_RETIRE,
    TOPIC_REROUTED,
    /* From any node to any other. */
    TOPIC_ANSWER,
    TOPIC_CANCEL,
    TOPIC_AWAIT,
    TOPIC_FETCH,
    TOPIC_PUBLISH,
    TOPIC_LOOKUP,
    TOPIC_UNPUBLISH,
    TOPIC_BEGUN,
    TOPIC_SKIPPED,
    TOPIC_LAST_BLOB,
    TOPIC_NOTIFY,
    TOPIC_EVENT,
    TOPIC_EVENTS_READ,
    TOPIC_COUNT
};

enum outcome { DONE, REFUSED, MISSING, TAKEN, TIMED_OUT, TRY_AGAIN, OUTCOME_COUNT };

/* What an engine needs to reply. */
struct call {
    struct client *client;
    uint32_t tag; /* PMIx: the request's. PMI: the version */
    struct reader echo;
};

typedef void finisher(const struct call *call, enum outcome outcome, struct reader data);

struct pending_request {
    struct pending_request *next;
    struct call call; /* its client is NULL once that has closed */
    struct rank *rank;
    finisher *finish;
    uint32_t ticket;
    uint32_t node;           /* that has its question, or NONE */
    uint32_t target;         /* the proc whose data it fetches, or NONE */
    struct barrier *barrier; /* that it waits in */
    const char *advice;      /* a warning for when it has waited long, or NULL */
    uint64_t timeout, since; /* 0 for none, and before the first tick */
    char echo[];
};

struct question {
    uint32_t node, proc, ticket; /* who asks */
    struct reader message, body;
};

struct pending_request *request_hold(const struct call *call, finisher *finish);
/* Frees the body. The request may be answered, and gone, when this returns. */
void request_ask(struct pending_request *request, enum topic topic, uint32_t node, struct buffer *body);
/* Finishes a request, if it is still held. */
void request_finish(struct service *service, uint32_t ticket, enum outcome outcome, struct reader data);
void requests_abandon(struct client *client);
void requests_free(struct service *service);
/* Starts over the fetches from one proc, or with NONE from all. */
void requests_retry(struct service *service, uint32_t target);

/* store.c */

enum space {
    /* These two spread to all nodes with the next barrier. */
    SPACE_KEY,       /* PMI, by world */
    SPACE_BLOB,      /* PMIx, by proc: a copy of SPACE_FAR */
    SPACE_NEAR,      /* what a proc here committed for this node */
    SPACE_FAR,       /* and for the others; the head also has that of each proc that has ended */
    SPACE_ATTRIBUTE, /* this and the next two: by world */
    SPACE_GROUP,
    SPACE_LEFTOVER,
    SPACE_WORLD, /* has a key while the questions that wait for a new world are woken */
    SPACE_NAME,  /* holds no keys; look-ups of names wait under it */
    SPACE_EVENT, /* holds no keys; notifications wait under it */
};

struct reader store_get(const struct service *service, enum space space, uint32_t owner, const char *name);
/* Charged to the client, which fails once its rank has stored too much. A `bad` value removes the key. */
void store_put(struct client *client, enum space space, uint32_t owner, const char *name,
               struct reader value);
/* Keeps a value that is not to spread from here. */
void store_keep(struct service *service, enum space space, uint32_t owner, const char *name,
                struct reader value);
/* Answers the request with the key's value, once this node has one. */
void store_await(struct pending_request *request, enum space space, uint32_t owner, const char *name);
void store_on_await(struct service *service, struct question *question);
/* Sends the fresh keys and then `message`, which is freed: up, or from the head down. */
void store_spread(struct service *service, struct buffer *message);
void store_absorb(struct service *service, struct reader pairs, bool from_child);
/* Drops the keys of a retired world and of its procs. */
void store_forget(struct service *service, const struct world *world);
void store_free(struct service *service);

/* question.c: the messages between services */

void question_post(struct service *service, enum topic topic, uint32_t node, const struct question *question,
                   struct reader body);
void question_answer(struct service *service, const struct question *question, enum outcome outcome,
                     struct reader data);
/* Keeps a question until questions_wake names the key, and then asks it again. */
void question_park(struct service *service, const struct question *question, enum space space, uint32_t owner,
                   const char *name);
void questions_wake(struct service *service, enum space space, uint32_t owner, const char *name);
void question_on_cancel(struct service *service, struct question *question);
void questions_free(struct service *service);

/* barrier.c */

enum collective { BARRIER_PMI, FENCE, CONNECT, DISCONNECT, CONSTRUCT, DESTRUCT };

/* Sorts and merges the ranges, and writes them as barrier_enter wants its members. */
void barrier_put_members(struct buffer *members, struct range *ranges, uint32_t count);
/*
 * The outcome is DONE, MISSING if members have ended without entering, or REFUSED if the caller cannot enter.
 * With the first two, the data is a u32 that no other barrier of the job gets, and never 0.
 */
void barrier_enter(const struct call *call, finisher *finish, enum collective kind, const char *name,
                   struct reader members, uint64_t timeout);
/* Takes a request that has timed out, and its rank's arrival, out of its barrier. */
void barrier_give_up(struct service *service, const struct pending_request *request);
void barrier_on_withdraw(struct service *service, struct reader body);
void barrier_enter_world(const struct call *call, finisher *finish);
void barrier_on_arrive(struct service *service, struct reader body);
void barrier_on_release(struct service *service, struct reader body);
void barriers_proc_gone(struct service *service, uint32_t proc);
void barriers_break(struct service *service, struct view *view);
void barriers_recount(struct service *service);
void barriers_free(struct service *service);

/* attendance.c */

/* The client's MPI library has begun to start. */
void attendance_begin(const struct client *client);
/* Calls the hook `left_barrier` if this known proc has ended without beginning, in a world that has begun. */
void attendance_judge(struct service *service, uint32_t proc);
void attendance_on_begun(struct service *service, struct question *question);
void attendance_on_skipped(struct service *service, struct question *question);
void attendance_on_last_blob(struct service *service, struct question *question);

/* names.c: it tells the bodies of these questions */

void names_on_publish(struct service *service, struct question *question);
void names_on_lookup(struct service *service, struct question *question);
void names_on_unpublish(struct service *service, struct question *question);
void names_free(struct service *service);

/* mapping.c */

/*
 * PMI_process_mapping for the result of number_nodes, or "" if it is too long for the clients. Handed
 * over.
 */
char *mapping_describe(const uint32_t *numbers, uint32_t size);

/* environment.c */

#define PMIX_PREFIX "mpilite-"

/* Open MPI 5 makes a job id from a hash of what is before the '@' and from the number, which is never 0. */
#define PMIX_NAMESPACE PMIX_PREFIX "%s@%u"

/* The sizes of a world's apps, or their first ranks, between blanks. Handed over. */
char *environment_list_apps(const struct world *world, bool firsts);
/* Turns a proc into its secret PMI_ID, and back. */
uint32_t environment_port_id(const struct service *service, uint32_t number);

/* spawn.c */

struct app *spawn_add_app(struct spawn_request *spawn);
/* Applies an info key to the last app, or warns that it has no effect. */
void spawn_hint(const struct client *client, struct spawn_request *spawn, const char *key, const char *value);
/* Frees the request. The outcome is DONE, with the world's index as a u32, or REFUSED. */
void spawn_submit(const struct call *call, finisher *finish, struct spawn_request *spawn);
void spawn_free(struct spawn_request *spawn);
/* Takes the fields of either version of PMI. */
void spawn_from_fields(const struct call *call, finisher *finish, const struct strings *fields);

/* leftover_files.c: files that a library would leave behind if it were killed */

void leftover_files_add(struct client *client, const char *path);
/* Those that MPICH 5 names after the client's world. */
void leftover_files_add_known(struct client *client);
/* The one that a PMI value may name. */
void leftover_files_add_named(struct client *client, const char *value);

#endif
