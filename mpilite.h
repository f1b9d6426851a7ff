/* What mpilite's processes agree on: the version, the limits, the messages, and the description of a job. */
#ifndef MPILITE_H
#define MPILITE_H

#include "base/range.h"
#include "base/topology.h"
#include "base/wire.h"

#define VERSION "0.3.0"
/* Raise it with any change to a message. Agents join only a launcher of the same version and protocol. */
#define PROTOCOL "8"
#define IDENTITY "mpilite " VERSION " protocol " PROTOCOL

enum {
    MAX_RANKS = 1 << 18, /* spawned ones included */
    MAX_HOSTS = 1 << 16,
    MAX_SLOTS = 1 << 16,
    MAX_FRAME = 16 << 20,
    MOST_KEPT_STDIN = 32 << 20, /* bytes from a pipe that a restart can read again */
};

enum {
    STATUS_USAGE = 2,
    STATUS_TIMEOUT = 124,
    STATUS_LOST = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127
};

/* How long a process may outlive SIGKILL before it is reported and left. */
enum { KILL_TIMEOUT = 5000 };

/* A keeper that has outlived its agent writes this on stderr once its node is clean. */
#define KEEPER_LAST_WORD "\1mpilite:clean\n"

/* Nodes are the vertices of the tree. The head is node 0, whether or not it has ranks. */
#define HEAD 0U
#define ALL_NODES UINT32_MAX
#define NO_PROC UINT32_MAX

/*
 * A frame has a type, a node, a tag and a body. Going down, the node is the addressee, and a tag other
 * than 0 asks for a MSG_ACK once all addressees have obeyed. Going up, the node is the sender.
 */
enum message {
    MSG_CONTROL, /* see common/control_wire.h. It stays first, so that any release can control any job. */
    /* Between the two ends of one link. */
    MSG_BEAT,   /* a heartbeat; to the front, tag: see tree_children_left */
    MSG_SETUP,  /* where to dial, the job, and the hosts of the child's subtree */
    MSG_SWITCH, /* the sender's traffic goes on over TCP */
    MSG_CREDIT, /* tag: how many more bytes of output may be sent */
    MSG_DONE,   /* the sender's subtree is swept and drained */
    MSG_PMI,    /* between the nodes' MPI services */
    /* Down. Signals travel by name. */
    MSG_WORLD,         /* struct world: start its ranks */
    MSG_CANCEL,        /* u32 first, u32 count: kill these procs, or do not start them */
    MSG_SIGNAL,        /* a string: send this signal to the ranks */
    MSG_SUSPEND,       /* u8: suspend, or resume */
    MSG_END,           /* struct end_order */
    MSG_STDIN,         /* bytes for the ranks that read stdin; an empty body is end of file */
    MSG_WINDOW,        /* u16 rows, u16 columns: the terminal's new size */
    MSG_STAGE,         /* see files/wire/stage.h */
    MSG_DEAD,          /* u32 first, u32 count: these procs have failed */
    MSG_SPAWNED,       /* u32 ticket of a MSG_SPAWN, u32 index of the new world or 0 if the spawn failed */
    MSG_PS,            /* see agent/queries/ps.h */
    MSG_STACKS,        /* see agent/queries/stacks.h */
    MSG_MISSING_RANKS, /* a barrier, as in MSG_SLOW_BARRIER: see ps_missing_ranks */
    MSG_CHECK,         /* see agent/queries/check.h */
    MSG_DIAGNOSE,      /* see agent/queries/diagnosis.h */
    MSG_SURVEY,        /* see agent/queries/survey.h */
    MSG_SILENCE,       /* answer with the milliseconds since a rank here has written; see output_silence */
    MSG_CLEAN,         /* u8: --dry-run, so only list what is found; u8: --cache */
    MSG_FETCH_REPLY,   /* see files/wire/fetch.h */
    MSG_MOUNT,         /* make the view of the head's files in which the ranks will run */
    MSG_SHARE_REPLY,   /* see files/wire/share.h */
    /* Up. */
    MSG_ACK,          /* the subtree has obeyed the order with this tag */
    MSG_ROW,          /* part of the answer to the order with this tag: a proc or NO_PROC, and strings */
    MSG_NOTE,         /* tag: enum note; a string */
    MSG_JOINED,       /* tag: enum joining; for JOINED_WITHOUT_TCP, the reason */
    MSG_LOST,         /* struct loss; the node is the lost one */
    MSG_SPAWN,        /* tag: a ticket; the request */
    MSG_STAGED,       /* from rank 0's node, a string: its staged directory */
    MSG_STARTED,      /* tag: a proc; u32 pid */
    MSG_OUTPUT,       /* tag: twice a proc, plus 1 for stderr; bytes */
    MSG_EXIT,         /* tag: a proc; struct rank_exit */
    MSG_SLOW_BARRIER, /* a barrier in which ranks have waited long, as service_slow_barrier describes it */
    MSG_FETCH,        /* see files/wire/fetch.h */
    MSG_SHARE,        /* see files/wire/share.h */
    MSG_LEAVING,      /* a string: why the sender gives up on its parent, and ends its subtree */
    /* u64, the sender's clock: asks for its lease anew. A parent that still counts it in sends this back. */
    MSG_LEASE,
    /* Between an agent and its keeper; see keeper/main.h. */
    MSG_KEEPER_PROGRAM,
    MSG_KEEPER_RANK,
    MSG_KEEPER_DIRECTORY,
    MSG_KEEPER_LEFTOVER,
    MSG_KEEPER_FINISH,
    MSG_KEEPER_READY,
    MSG_KEEPER_SCRATCH,
    MSG_KEEPER_FAULT,
    MSG_KEEPER_FUSE,
    MSG_KEEPER_SETTLING,
    MSG_KEEPER_SWEPT,
    MSG_KEEPER_FETCHED,
    /* Between the front and the head's agent; see plan/attempt.h. */
    MSG_FRONT_END,
    MSG_FRONT_STOPPED,
    MSG_FRONT_DRAINED,
    MSG_FRONT_STDIN_UNKEPT,
    MSG_FRONT_LOG,
    MSG_FRONT_LEDGER,
    MSG_FRONT_SAY,
    MSG_FRONT_PRINT,
    MSG_FRONT_PROGRESS,
    MSG_FRONT_RANK,
    MSG_FRONT_WANT_STDIN,
    MSG_FRONT_HURRY,
    MSG_FRONT_DRAIN,
    MSG_FRONT_OUTCOME,
    MSG_FRONT_NEW_ATTEMPT, /* within the front: it stands between two attempts' frames, which may be held */
    /* Between a process and its helper, which gives the node, the tag and the body their meaning. */
    MSG_HELPER,
    MSG_COUNT
};

enum note { NOTE_VERBOSE, NOTE_REPORT, NOTE_WARNING, NOTE_ERROR };
enum joining { JOINED_AGENT, JOINED_WITH_TCP, JOINED_WITHOUT_TCP };

struct end_order {
    int signal;      /* for the ranks; 0 after a normal end */
    uint32_t linger; /* milliseconds that logins may still take */
    bool cut_off;    /* it comes from an agent that has lost its parent */
};

/* What a rank has used, with the children that it has waited for. Times are in milliseconds. */
struct usage {
    uint64_t wall, cpu;
    uint64_t peak; /* resident bytes of the largest of those processes; 0 if the rank never ran */
};

/* How a rank ended. */
struct rank_exit {
    enum exit_kind {
        EXIT_CODE,
        EXIT_SIGNAL,     /* `text` is the signal's name */
        EXIT_UNFINISHED, /* it exited with 0 between MPI_Init and MPI_Finalize */
        EXIT_UNSTARTED,  /* `text` says why, and `code` is the status for that */
        EXIT_ABORT,      /* it called MPI_Abort, and still runs */
    } kind;
    int32_t code;
    const char *text;
    bool told; /* it was still running when the keeper signalled it to end */
    bool dumped_core;
    bool misses_file;  /* its last output says that a file was not found */
    uint64_t shm_size; /* of /dev/shm, if the rank died of SIGBUS and that may have been full; else 0 */
    struct usage usage;
    /* If the kernel has probably killed it for lack of memory: the bytes that its node or its cgroup has. */
    uint64_t memory_limit;
    bool cgroup_limit;
};

/* Why a node is no longer part of the job. The `count - 1` nodes behind it are lost with it. */
struct loss {
    enum loss_cause {
        LOSS_REFUSED, /* the remote shell ended before the agent greeted */
        LOSS_LATE,
        LOSS_SILENT,
        LOSS_CLOSED,
        LOSS_FAULT, /* the agent still runs but cannot do its part; `words` are its own */
    } cause;
    enum phase { PHASE_LOGIN, PHASE_AGENT, PHASE_RANKS, PHASE_RUNNING } phase;
    uint32_t count;
    uint32_t silence;  /* milliseconds */
    const char *words; /* what the remote shell or the agent said */
    /*
     * What mpilite itself knows of the cause. Without that, the cure is chosen by the remote shell's
     * words.
     */
    enum loss_detail {
        DETAIL_NONE,
        DETAIL_NO_SHELL,       /* the remote shell cannot be run */
        DETAIL_NO_STDIN,       /* it ends at once, as it does if it passes no stdin on */
        DETAIL_NO_BINARY,      /* there is no mpilite for the node's CPU */
        DETAIL_NO_ROOM,        /* no directory there can hold a copy of mpilite */
        DETAIL_BAD_COPY,       /* the copy does not run */
        DETAIL_KERNEL_ANSWERS, /* the node is silent, but its kernel acknowledges */
        DETAIL_ONE_LANE,       /* only one of its two connections is silent */
        DETAIL_COUNT
    } detail;
};

/* As the slots that a job holds: it has the host to itself. */
#define WHOLE_HOST "0-8191"
_Static_assert(MAX_CPUS == 8192, "WHOLE_HOST lists every slot");

struct host {
    char *name;    /* as the user wrote it, without brackets */
    char *user;    /* "" for the remote shell's default */
    uint16_t port; /* 0 for the remote shell's default */
    /*
     * Under --queue, lists such as 0-1,4 of the slots and the GPUs that the job holds there; else NULL or
     * "".
     */
    char *slots, *gpus;
    char *others_slots, *others_gpus; /* those that other jobs held when it got them */
    uint16_t slot_count;              /* under --queue, how many slots the host has */
    uint16_t step_gpus;               /* for srun to ask for; see plan/slurm_gpus.h */
};

enum on_failure { FAILURE_ABORT, FAILURE_CONTINUE, FAILURE_RESTART };
enum link_mode { LINK_AUTO, LINK_SSH, LINK_TCP };
enum pty_mode { PTY_AUTO, PTY_ALWAYS, PTY_NEVER };
enum shell_kind { SHELL_COMMAND, SHELL_FORK, SHELL_SLURM };

/*
 * How a node shares out its CPUs and GPUs. Each rank claims `width` objects of the `grain` within one object
 * of the level `map`, and is bound to the objects of the level `unit` that hold them.
 */
struct binding {
    bool bound;
    bool even_shares;            /* the user has said nothing of binding, so common/cpu_share.h applies */
    bool optional;               /* it was only implied, so ranks that would share CPUs stay unbound */
    enum level map, grain, unit; /* with LEVEL_MACHINE for `map`, ranks take the first CPUs that are free */
    uint32_t width;              /* 0 for an even share of the node */
    uint32_t per_object;         /* of ppr:N:OBJECT; with 0, the objects get one rank each in turn */
    /* A node's ranks are numbered as they were mapped, or one object after another, or across the objects. */
    enum rank_order { RANK_AS_MAPPED, RANK_FILL, RANK_SPAN } order;
    bool fast_first;
    enum sharing { SHARING_WARNED, SHARING_ALLOWED, SHARING_REFUSED } sharing;
    char *cpu_set; /* the objects of the grain that may be used, or "" for all */
    /* The user's own list of CPUs for each rank, in place of all the above. */
    struct strings pins;
    enum pin_kind {
        PINS_CPUS,  /* for each rank of a node, the kernel's numbers */
        PINS_CORES, /* for each rank of a node, as after slot= in a rank file */
        PINS_FILE,  /* the same for each rank of the job */
    } pin_kind;
    uint32_t gpus; /* for each rank */
    bool report;
};

/* What the user chose and every node must know. Times are in milliseconds. No string is NULL. */
struct settings {
    uint32_t grace, node_timeout, start_timeout;
    uint32_t fanout;
    uint32_t most_restarts; /* 0 unless the job restarts on failure */
    enum on_failure on_failure;
    enum link_mode link;
    char *interface; /* -iface, or "" */

    enum shell_kind shell_kind;
    struct strings shell; /* the program and the user's flags; a word may hold %h, the host */

    struct binding binding;
    uint32_t threads; /* of --threads, or 0 */

    enum pty_mode pty; /* --pty and --no-pty: whether a rank's stdout is a terminal */

    bool ship;
    char *tmpdir;        /* of --tmpdir, or "" */
    bool fetch;          /* results come back to the head */
    uint64_t cache_size; /* bytes; 0 for no cache */
    bool no_fast_start, torch, pmi_port;

    struct range *readers; /* the ranks that get stdin */
    uint32_t reader_count;
    uint32_t universe;                                  /* MPI_UNIVERSE_SIZE */
    bool verbose, quiet, keep_orphans, tty, name_hosts; /* name_hosts: set PMI_HOSTNAME */
};

/* What the loader of a shipped program must be told. Each path is the head's, and stands for its copy. */
struct ship_loading {
    char *sysroot; /* NULL or "" for none */
    struct strings library_path, preload;
    struct strings inhibit_rpath; /* the libraries whose RPATH the loader must ignore */
    bool inhibit_own_rpath;
    bool takes_argv0; /* the loader has the option --argv0 */
};

/* A program in the shipped root, which another may start. */
struct ship_program {
    char *path;
    char *staged; /* its name in the staged directory, if it lies there too; else NULL or "" */
    bool is_app;
    bool yields; /* a node that has a program at this path keeps to that */
    struct ship_loading loading;
};

/* How a keeper runs an app of --ship. */
struct ship_notes {
    struct ship_loading loading;
    struct strings variables; /* NAME=VALUE; each absolute path in a list stands for its copy */
    struct ship_program *programs;
    uint32_t program_count;
    struct strings path;      /* directories whose copies come first in PATH */
    struct strings trees;     /* a variable that names one, or something in one, is to name the copy */
    struct strings relocated; /* text files in which paths are to name the copies */
    struct strings arguments; /* in pairs: a word of the command line, and the path whose copy replaces it */
    struct strings
        links; /* in pairs: a name in the staged directory, and the path to whose copy it is to lead */
    struct strings python_sites; /* directories of sys.path, of which only some modules were shipped */
    struct strings locales;
};

/* One program of a world, with the consecutive ranks that run it. No string is NULL. */
struct app {
    uint32_t count;
    struct strings argv;
    struct strings env; /* the user's NAME=VALUE, laid over the node's own environment; later ones win */
    /* -genvlist or the like was given, so ranks on the head do not inherit the launcher's variables */
    bool bare;
    char *directory;      /* rooted; with --stage it may be relative to the staged directory, "" for that */
    bool directory_given; /* by -wdir, so a node that lacks it fails the launch */
    char *path;           /* -path: directories joined by ':', or "" */
    /*
     * In a spawn: the caller named it by its own node's path, which is now relative to the staged
     * directory.
     */
    bool program_is_staged, directory_is_staged;
    /* The word that names the program or its script, and the fingerprint of the head's file; NULL or "" for
     * none. */
    char *compared, *fingerprint;
    char *callers_stage; /* in a spawn: the caller's node's directory for staged files; else NULL or "" */
    struct ship_notes ship;
};

/*
 * One MPI_COMM_WORLD: the first is the command line's, the others are spawned.
 * Ranks of all worlds are also numbered in one row, as "procs": rank r is proc `first + r`.
 */
struct world {
    uint32_t index, first, size;
    uint32_t *nodes;      /* the node of each rank */
    struct strings hosts; /* the names of those nodes, as number_nodes counts them */
    struct app *apps;
    uint32_t app_count;
    uint32_t parent;       /* in a spawned world, the proc that asked for it */
    struct strings preput; /* key, value, key, value: readable through PMI from the start */
    /* For --torch: where rank 0 of the first world listens. The port is 0 without it. */
    char *master_address;
    uint16_t master_port;
};

enum { JOB_ID_SIZE = 10, SECRET_SIZE = 32, LIMIT_COUNT = 6 };

/*
 * When a rank's unfinished line is sent on: only with its newline; after a pause if the rank reads stdin;
 * after a pause; or at once.
 */
enum flush_policy { FLUSH_LINES, FLUSH_PROMPTS, FLUSH_AFTER_PAUSE, FLUSH_AT_ONCE };

/* A file or directory of the head that the nodes see at the same path. */
struct exported {
    enum export_kind {
        EXPORT_WRITABLE,
        EXPORT_READ_ONLY,
        EXPORT_PUBLIC, /* read-only, and only what every user may read */
        EXPORT_LINK,   /* a link on the way to one of the others */
    } kind;
    char *path;   /* absolute, and with no link before its last part */
    char *target; /* of a link; else "" */
};

/* What --share and --share-dir give the nodes. No string is NULL once there is an item. */
struct exports {
    struct exported *items; /* each comes before those that lie in it */
    uint32_t count;
    bool software;    /* --share: the head's system takes the place of the node's */
    char *head, *cpu; /* as uname gives them */
    char *command;    /* the programs' names. A node remembers under them which software was used */
    char *user_base;  /* the head's ~/.local, or "" */
};

/* One attempt at a job, as every node knows it. */
struct job {
    char id[JOB_ID_SIZE + 1], secret[SECRET_SIZE + 1], fabric_key[SECRET_SIZE + 1];
    uint32_t attempt;
    struct settings settings;
    char *binary; /* the launcher's own path */
    uint32_t umask;
    uint64_t limits[LIMIT_COUNT];      /* soft, in the order of job_limits; UINT64_MAX for none */
    uint32_t window;                   /* bytes of output that a node may have under way */
    enum flush_policy flush_policy[2]; /* for stdout and stderr */
    uint16_t rows, columns;            /* of the user's terminal; 0 rows if stdout is none */
    bool one_stream; /* a rank's stdout and stderr are one descriptor, which keeps their order */
    bool staged;
    struct exports exports;
};

extern const int job_limits[LIMIT_COUNT];

/* Milliseconds between heartbeats. */
uint32_t job_beat(const struct job *job);
/*
 * Milliseconds after it last heard its parent by which a node has begun to end its ranks, or else kills them
 * without a grace. See agent/core/lease.h.
 */
uint64_t job_lease(const struct job *job);
/*
 * Milliseconds that a subtree of `count` nodes needs to end by itself, once its links to above have
 * closed.
 */
uint64_t job_time_to_end(const struct job *job, uint32_t count);
/* The same if one of its agents or remote shells is frozen. */
uint64_t job_time_to_end_if_frozen(const struct job *job, uint32_t count);
/* The same if only silence tells it, from the last heartbeat on. */
uint64_t job_time_to_end_in_silence(const struct job *job, uint32_t count);
/* The same for a subtree whose top is lost, in which each level's lease runs out after the one above. */
uint64_t job_time_to_lapse(const struct job *job, uint32_t count);
/* Limits --stdin all to the first world, whose size may not have been known. */
void job_fit_readers(const struct job *job, uint32_t size);
/* Whether a rank of the first world gets stdin. */
bool job_reads_stdin(const struct job *job, uint32_t proc);

/* Whether an app's directory is ~ or begins with ~/, which stand for each node's own home. */
bool directory_is_in_home(const char *directory);
/* Whether it is that or absolute, and so does not start in the staged directory. */
bool directory_is_rooted(const char *directory);

/* Numbers the nodes from 0 by first appearance, and returns that number for each rank. Handed over. */
uint32_t *number_nodes(const uint32_t *nodes, uint32_t size);

/*
 * Each get_ marks the reader bad if it fails. A rank_exit and a loss borrow their text from the reader; the
 * others own copies, for the matching _free.
 */
/* A host borrows its strings from the reader. */
void wire_host(struct wire wire, struct host *host);
void put_host(struct buffer *buffer, const struct host *host);
struct host get_host(struct reader *reader);
/* Makes the host own copies of its strings, for host_free. */
void host_own(struct host *host);
void host_free(struct host *host);
void wire_job(struct wire wire, struct job *job);
void job_free(struct job *job);
void put_app(struct buffer *buffer, const struct app *app);
struct app get_app(struct reader *reader);
void app_free(struct app *app);
struct ship_notes ship_notes_copy(const struct ship_notes *notes);
void ship_notes_free(struct ship_notes *notes);
void put_world(struct buffer *buffer, const struct world *world);
struct world get_world(struct reader *reader);
void world_free(struct world *world);
void put_rank_exit(struct buffer *buffer, const struct rank_exit *exit);
struct rank_exit get_rank_exit(struct reader *reader);
void put_end_order(struct buffer *buffer, struct end_order order);
struct end_order get_end_order(struct reader body);
void put_loss(struct buffer *buffer, const struct loss *loss);
struct loss get_loss(struct reader *reader);

#endif
