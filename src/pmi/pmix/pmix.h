/*
 * What the files of the PMIx server share.
 *
 * PMIx has no standard wire protocol, but each libpmix can talk to older servers. We pose as 3.2.0, with
 * the encoding "v3", the newest that libpmix 3.1 to 6.1 all have. A body is a row of fields. A field is a
 * u32 count and that many elements, with no mark of their type. A list is a field with one SIZE and then,
 * unless that is 0, a field with so many elements.
 */
#ifndef PMI_PMIX_PMIX_H
#define PMI_PMIX_PMIX_H

#include "pmi/core/internal.h"

enum pmix_type {
    TYPE_NONE = 0,
    TYPE_BOOL = 1,
    TYPE_STRING = 3, /* as put_string writes it */
    TYPE_SIZE = 4,   /* this and the next three: the type of the real width, then the number */
    TYPE_PID = 5,
    TYPE_INT = 6,
    TYPE_UINT = 11,
    TYPE_UINT16 = 13,
    TYPE_UINT32 = 14,
    TYPE_UINT64 = 15,
    TYPE_FLOAT = 16, /* this and the next: as a string */
    TYPE_DOUBLE = 17,
    TYPE_VALUE = 21,  /* u16 type, element */
    TYPE_PROC = 22,   /* namespace, u32 rank */
    TYPE_INFO = 24,   /* key, u32 flags, VALUE */
    TYPE_PDATA = 25,  /* PROC, KVAL */
    TYPE_BUFFER = 26, /* u8, BYTES */
    TYPE_BYTES = 27,  /* SIZE, the bytes */
    TYPE_KVAL = 28,   /* key, VALUE */
    TYPE_ARRAY = 39,  /* u16 type, SIZE, the elements */
    TYPE_RANK = 40,
    TYPE_COMPRESSED = 42,
    TYPE_ENVAR = 46, /* name, value, u8 */
};

enum pmix_status {
    PMIX_SUCCESS = 0,
    PMIX_ERROR = -1,
    PMIX_PROC_ABORTED = -7,
    PMIX_BAD_CREDENTIAL = -12,
    PMIX_CANNOT_UNPACK = -20,
    PMIX_TIMEOUT = -24,
    PMIX_BAD_PARAMETER = -27,
    PMIX_NOT_FOUND = -46,
    PMIX_NOT_SUPPORTED = -47,
    PMIX_DUPLICATE_KEY = -53,
    PMIX_CANNOT_LAUNCH = -181,
};

enum pmix_command {
    PMIX_JOB_INFO,
    PMIX_ABORT,
    PMIX_COMMIT,
    PMIX_FENCE,
    PMIX_GET,
    PMIX_FINALIZE,
    PMIX_PUBLISH,
    PMIX_LOOKUP,
    PMIX_UNPUBLISH,
    PMIX_SPAWN,
    PMIX_CONNECT,
    PMIX_DISCONNECT,
    PMIX_NOTIFY,
    PMIX_REGISTER,
    PMIX_DEREGISTER,
    PMIX_JOB_CONTROL = 18,
    PMIX_GROUP_CONSTRUCT = 24,
    PMIX_GROUP_DESTRUCT = 28,
};

#define PMIX_ALL_RANKS 0xfffffffeU
#define PMIX_ANY_RANK 0xffffffffU

/* wire.c */

struct pmix_info {
    const char *key;
    struct reader value; /* with its type */
};

/* The options that any command here heeds. */
struct pmix_options {
    bool immediate, wait, once;
    uint64_t timeout;         /* in milliseconds, or 0 */
    uint64_t context;         /* of the group that a get asks about, or 0 */
    struct reader group_info; /* a VALUE, or nothing */
};

/* Reads the count of a field that must have one element, and returns the reader. */
struct reader *unpack_one(struct reader *reader);
uint64_t unpack_number(struct reader *reader, uint16_t type);
/* A SIZE or INT that counts what follows, so is no greater than the bytes that are left. */
uint32_t unpack_count(struct reader *reader, uint16_t type);
/* Reads the start of a list, and returns its length. */
uint32_t unpack_list(struct reader *reader);
const char *unpack_string(struct reader *reader); /* "" for a null one */
struct reader unpack_bytes(struct reader *reader);
struct pmix_info unpack_info(struct reader *reader);
/* "" unless the value is a string. */
const char *unpack_text(struct reader value);
struct pmix_options unpack_options(struct reader *reader);

/* Starts a field of one element, and returns the buffer. */
struct buffer *pack_one(struct buffer *buffer);
void pack_size(struct buffer *buffer, uint64_t size);
void pack_list(struct buffer *buffer, uint32_t count);
/* Frees `bytes`. */
void pack_bytes(struct buffer *buffer, struct buffer *bytes);
/* Starts a field of one KVAL. Its element must follow, of exactly the type that libpmix expects. */
struct buffer *pack_key(struct buffer *buffer, const char *key, enum pmix_type type);
/* The same for an array, whose INFOs must follow. */
struct buffer *pack_array(struct buffer *buffer, const char *key, uint32_t count);
/* Starts an INFO. Its element must follow. */
struct buffer *pack_info(struct buffer *buffer, const char *key, enum pmix_type type);

/* connection.c. A call's echo is the whole request. A command that leaves its reader `bad` must not reply. */

typedef void pmix_handler(const struct call *call, struct reader *body);

void pmix_send(const struct client *client, uint32_t tag, struct reader body);
/* Frees `rest`, which may be NULL and is sent only with success. */
void pmix_reply(const struct call *call, enum pmix_status status, struct buffer *rest);
/* Replies with a status alone, or with TRY_AGAIN serves the request anew. */
finisher pmix_finish;
/* The world of that name. If there is none, returns NULL and takes care of the reply. */
const struct view *pmix_world(const struct call *call, const char *namespace);

/* job.c */

void pmix_put_namespace(struct buffer *buffer, const struct service *service, uint32_t world);
/* The index in one of our namespaces, or NONE. */
uint32_t pmix_world_index(const struct service *service, const char *namespace);
void pmix_put_job(struct buffer *buffer, const struct service *service, const struct view *view);

/* group.c: adds the KVAL for what a rank has told a group, if it has. */
bool pmix_put_group_value(struct buffer *out, const struct client *client, const struct view *view,
                          uint32_t number, const char *key, uint64_t context);

pmix_handler pmix_job_info, pmix_job_control;                           /* job.c */
pmix_handler pmix_commit, pmix_get;                                     /* data.c */
pmix_handler pmix_fence, pmix_connect, pmix_disconnect;                 /* group.c */
pmix_handler pmix_construct, pmix_destruct;                             /* group.c */
pmix_handler pmix_publish, pmix_lookup, pmix_unpublish, pmix_spawn;     /* dynamic.c */
pmix_handler pmix_notify, pmix_register_events, pmix_deregister_events; /* event.c */

/* For service.c and dispatch.c. The first is the engine of a new connection. */
size_t pmix_handshake(struct client *client, struct reader input);
/* Whether this node answers a fetch that is addressed to another. */
bool pmix_head_answers(const struct service *service, const struct question *fetch);
void pmix_on_fetch(struct service *service, struct question *question);
/* The body: the code and the infos. */
void pmix_on_event(struct service *service, uint32_t source, struct reader body);
void pmix_forget_interests(struct client *client);
void pmix_announce_failure(struct service *service, uint32_t proc);

/* event_flow.c */

/* Sends a body for pmix_on_event to every node, frees it, and takes care of the reply. */
void event_flow_send(const struct call *call, struct buffer *event);
/* Tells the head of the events that have arrived here, unless they are few or a rank has many to read. */
void event_flow_acknowledge(struct service *service);
void event_flow_on_notify(struct service *service, struct question *question);
void event_flow_on_event(struct service *service, struct question *question);
void event_flow_on_read(struct service *service, struct question *question);
void event_flow_add_world(struct service *service, const struct world *world);
void event_flow_proc_gone(struct service *service, uint32_t proc);
void event_flow_rerouted(struct service *service);

#endif
