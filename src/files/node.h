/* A node's side of --stage, --ship, --fetch and --share: all that the keeper and the agent know of it. */
#ifndef FILES_NODE_H
#define FILES_NODE_H

#include "common/environ.h"
#include "files/wire/share.h"
#include "files/wire/ship.h"
#include "transport.h"

/* Writing the files, from MSG_STAGE or from the node's cache. */

bool stage_has_begun(void);
/*
 * /var/tmp or the home, if it is writable, lies on a local disk, and has room enough to take the place of
 * /tmp. NULL if neither does, or the user has chosen a place. `warning` is set to NULL, or to a message to
 * free.
 */
const char *stage_lasting_place(const struct job *job, char **warning);
/* Takes the keeper's link, and the scratch directory or "" if there is none. */
void stage_open(const struct job *job, uint32_t node, struct link *link, const char *scratch);
/* Takes MSG_STAGE, and acknowledges it once it is written. A failure is reported as MSG_KEEPER_FAULT. */
void stage_receive(const struct frame *frame);
/* Makes a path that is relative to the staged directory absolute. */
void stage_resolve(char **path);
/* Handed over. */
struct node_paths stage_paths(void);
/* Writes no more, and touches no file for that. */
void stage_stop(void);
/* The same, and removes what a transfer that was cut short has left in the cache. */
void stage_end(void);

/*
 * Running what --ship has sent. A program runs through its own shipped loader, which is told of the libraries
 * by its arguments. So what the program starts in turn gets the node's libraries.
 */

/* A zeroed one stands for a job without --ship. */
struct shipped {
    char *library_path;
    char *starter;       /* what to execute: a loader or an interpreter; NULL if the program runs by itself */
    struct strings argv; /* for that */
};

/* Once the files are there, and before fetch_prepare: lets the programs start one another. NULL, or a message
 * to free. */
char *shipped_prepare(const struct ship_notes *notes);
/* Points the app's variables and arguments at the copies, and sets the variables that its notes ask for. */
struct shipped shipped_begin(struct app *app, struct environment *env);
/* The path of the shipped copy of the app's program, handed over; NULL if there is none. */
char *shipped_find_program(const struct shipped *shipped, const struct app *app,
                           const struct environment *env);
/* Sets `starter` and `argv` if the program at `path` needs them. NULL, or a message to free. */
char *shipped_choose_starter(struct shipped *shipped, const struct app *app, struct environment *env,
                             const char *path);
/* The ELF file that runs for the program at this path, if that is a shipped one. Handed over, or NULL. */
char *shipped_elf_file(const struct shipped *shipped, const char *path);
void shipped_free(struct shipped *shipped);

/* The first argument with which the kernel starts mpilite for a stand-in; see files/node/stand_in.h. */
#define STAND_IN_OPTION "--stand-in"
/* The main function for that. `argv` begins with the stand-in's path. It returns only on failure. */
int stand_in_main(char **argv);

/* Sending the results, as files/wire/fetch.h describes. Whatever ends that early leaves them on the node. */

void fetch_open(const struct job *job, struct link *agent);
/* Before each rank's program. Without a staged directory it does nothing. Returns NULL, or a message to free.
 */
char *fetch_prepare(void);
/* Once no process is left. Calls `done`, perhaps at once, when the scratch directories may be removed. */
void fetch_start(void (*done)(void));
/* Takes the body of MSG_FETCH_REPLY. */
void fetch_hear_reply(struct reader body);
/* For a keeper without an agent: lets the staged directory go if it holds no results, within seconds. */
void fetch_give_up(void);
/* In a helper: the scratch directories of dead jobs that hold results. */
struct strings custody_list_kept(void);

/* Seeing the head's files, under --share and --share-dir. The head's own ranks need none of this. */

/*
 * In the keeper, once, while it has no thread: makes the ranks' view. `give` must hand each mount's
 * descriptor to a server at once. Returns NULL, or a message to free.
 */
char *share_mount(const struct exports *exports, const char *scratch,
                  void (*give)(enum share_mount mount, int fuse));
/* The keeper is in the view between these two, in the directory that it last had there. Without a view they
 * do nothing. */
bool share_enter(void);
void share_leave(void);
void share_set_variables(const struct exports *exports, struct environment *env);

/* These three are for a helper of the agent. */

/* Serves a mount until it has gone. It sends MSG_SHARE and MSG_NOTE, and takes the replies. */
void share_serve(const struct job *job, enum share_mount mount, int fuse);
/* Whether this node can do it: NULL, or a message to free. It leaves the helper without a /dev. */
char *share_try(const struct exports *exports);
/* Moves the helper into a rank's view. */
bool share_join(pid_t rank);

#endif
