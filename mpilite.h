/* The contract between the roles: version, limits, messages, and the description of a job. */
#ifndef MPILITE_H
#define MPILITE_H

#include "base/text.h"

#define VERSION "0.1.0"
/* Raise it with any change to a message. Agents join only a launcher of the same version and protocol. */
#define PROTOCOL "1"

enum {
    MAX_RANKS = 1 << 18, /* spawned ones included */
    MAX_HOSTS = 1 << 16,
    MAX_SLOTS = 1 << 16,
    MAX_FRAME = 16 << 20,
};

enum {
    STATUS_USAGE = 2,
    STATUS_TIMEOUT = 124,
    STATUS_LOST = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127
};

/* Nodes are the vertices of the tree. The head is node 0, whether or not it has ranks. */
#define HEAD 0U
#define ALL_NODES UINT32_MAX

enum message {
    /* Between the two ends of one link. */
    MSG_BEAT,
    MSG_SETUP,
    MSG_SWITCH,
    MSG_CREDIT,
    MSG_DONE,
    /* From the head to the nodes. */
    MSG_WORLD,
    MSG_CANCEL,
    MSG_SIGNAL,
    MSG_SUSPEND,
    MSG_END,
    MSG_STDIN,
    MSG_WINDOW,
    MSG_STAGE,
    MSG_DEAD,
    MSG_SPAWNED,
    MSG_PS,
    MSG_STACKS,
    MSG_LAGGARDS,
    MSG_CHECK,
    MSG_REACH,
    MSG_CLEAN,
    /* From the nodes to the head. */
    MSG_ACK,
    MSG_ROW,
    MSG_NOTE,
    MSG_JOINED,
    MSG_LOST,
    MSG_SPAWN,
    MSG_STARTED,
    MSG_OUTPUT,
    MSG_EXIT,
    MSG_STALLED,
    /* Between the nodes' MPI services, in either direction. */
    MSG_PMI,
    /* Only inside one host. */
    MSG_PROGRAM,
    MSG_RANK,
    MSG_PROGRESS,
    MSG_JOBS,
    MSG_COUNT
};

struct host {
    char *name;    /* as the user wrote it, without brackets */
    char *user;    /* "" for the remote shell's default */
    uint16_t port; /* 0 likewise */
};

enum on_failure { FAILURE_ABORT, FAILURE_CONTINUE, FAILURE_RESTART };
enum link_mode { LINK_AUTO, LINK_SSH, LINK_TCP };
enum shell_kind { SHELL_COMMAND, SHELL_FORK, SHELL_SLURM };
enum bind_unit { BIND_NONE, BIND_HWTHREAD, BIND_CORE, BIND_SOCKET, BIND_NUMA };

struct range {
    uint32_t first, count;
};

/* What the user chose and every node must know. Times are in milliseconds. No string is NULL. */
struct settings {
    uint32_t grace, node_timeout, start_timeout;
    uint32_t fanout;
    enum on_failure on_failure;
    enum link_mode link;
    char *interface; /* -iface, or "" */

    enum shell_kind shell_kind;
    struct strings shell; /* the program and the user's flags; a word may hold %h, the host */

    enum bind_unit bind;
    uint32_t bind_width; /* units for each rank, 1 or more */
    bool report_bindings;

    struct range *readers; /* the ranks that get stdin */
    uint32_t reader_count;
    uint32_t universe;                                  /* MPI_UNIVERSE_SIZE */
    bool verbose, quiet, keep_orphans, tty, name_hosts; /* the last: set PMI_HOSTNAME */
};

/* One program of a world, with the consecutive ranks that run it. No string is NULL. */
struct app {
    uint32_t count;
    struct strings argv;
    struct strings env; /* NAME=VALUE, laid over the node's own environment; later ones win */
    bool bare;          /* the user chose variables, so local ranks do not start from all of the launcher's */
    char *directory;    /* absolute; with --stage it may be relative to the staged directory, "" for that */
    bool directory_given; /* by the user, so a node that lacks it fails */
    char *path;           /* -path: directories joined by ':', or "" */
};

/*
 * One MPI_COMM_WORLD: the first is the command line's, the others are spawned.
 * Ranks of all worlds are also numbered in one row, as "procs": rank r is proc `first + r`.
 */
struct world {
    uint32_t index, first, size;
    uint32_t *nodes; /* the node of each rank */
    struct app *apps;
    uint32_t app_count;
    uint32_t parent;       /* in a spawned world, the proc that asked for it */
    struct strings preput; /* key, value, key, value: readable through PMI from the start */
};

void app_free(struct app *app);
void world_free(struct world *world);

#endif
