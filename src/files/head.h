/*
 * The head's side of --stage, --ship, --fetch and --share: all that the front and the coordinator know of it.
 * The front lists the files once, and each agent 0 inherits the list.
 */
#ifndef FILES_HEAD_H
#define FILES_HEAD_H

#include "plan/attempt.h"
#include "transport.h"

/* In the front. These wait for the file system. */

/*
 * Lists the files to send, with --ship all that the programs load too, and points each program at its copy.
 * Returns 0, or after a message the exit status.
 */
int files_list(struct plan *plan);
/* After that: chooses what --share and --share-dir give the nodes. False after a message. */
bool files_list_exports(struct plan *plan, struct exports *exports);
/* Makes the folders of --fetch for the hosts that have ranks, and tries them. False after a message. */
bool files_try_folders(const struct attempt *attempt);

/* In agent 0. Texts and bodies are borrowed. */

/* What has become of a set. */
struct files_set {
    bool last; /* of the attempt; the others were asked for by files_take_set */
    uint64_t files, bytes;
    const char *problem; /* NULL if it is complete, and in place */
};

struct files_hooks {
    /* Orders MSG_STAGE. files_wanted follows for each row of its answer, and then files_piece_written. */
    void (*send_piece)(uint32_t node, struct reader piece);
    void (*sent)(const char *error);                  /* ends files_send; `error` is NULL if all is written */
    void (*reply)(uint32_t node, struct reader body); /* orders MSG_FETCH_REPLY */
    bool (*is_linked)(uint32_t node);                 /* whether more can come from the node */
    void (*held)(void);        /* a node has a staged directory, so sets can be taken */
    void (*set_arrived)(void); /* the ranks need not stand still for it any longer */
    void (*set_over)(const struct files_set *set);
    void (*results_left)(uint32_t node, const char *text);
    void (*fetched)(void); /* ends files_finish_fetch */
    void (*say)(const char *text);
    void (*fetching)(void); /* files_put_progress has something to show again */
    void (*share_reply)(uint32_t node, struct reader body); /* sends MSG_SHARE_REPLY */
    void (*share_failed)(const char *text);                 /* a node can no longer be served */
};

/* `hosts` is by node. The arguments are borrowed for the life of the process. */
void files_start(const struct attempt *attempt, const struct host *hosts, const struct files_hooks *hooks);

/* Call it with the first world, before files are sent for it and when it starts. It is borrowed. */
void files_note_world(const struct world *world);
/* What the next attempt must get as its `ledger`. */
struct reader files_ledger(void);

/* Sends all files to one node or to ALL_NODES, as fast as the slowest takes them. */
void files_send(uint32_t node);
void files_wanted(uint32_t node, uint32_t offer);
void files_piece_written(void);
/* The job is ending: `sent` will not be called. */
void files_stop_sending(void);

/* Takes MSG_FETCH. */
void files_hear(const struct frame *frame);
/* Call it when a node has been lost, since a set may have waited for that one. */
void files_review(void);
/* Takes a set from ranks that are stopped, while no other is under way. `set_arrived` and `set_over` follow.
 */
void files_take_set(void);
/* The ranks are about to be ended, so such a set is given up unless all of it has arrived. */
void files_drop_set(void);
/* For --recover: the node's last set is to be what dead jobs have left there. */
void files_recover(uint32_t node);
/*
 * Leaves the results that are on their way on their nodes; with `for_good`, those that are yet to come
 * too.
 */
void files_stop_fetch(bool for_good);
/*
 * Once the tree is done: gives the warnings, and calls `results_left` for each node that still has
 * results.
 */
void files_finish_fetch(void);

/* Takes MSG_SHARE. */
void files_share(const struct frame *frame);
/* Ends the servers of the nodes that are lost, or of all. No write of theirs lands afterwards. */
void files_stop_sharing(bool with_all);

/* Adds nothing unless files are on their way. */
void files_put_progress(struct buffer *line);

#endif
