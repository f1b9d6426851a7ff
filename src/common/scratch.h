/*
 * A job's private directories on one node: one for the MPI library and, with --stage, one for the files.
 * Their names follow from the job, so whichever process outlives the others can remove them. Each is locked
 * while its keeper lives, and the library's lists the files that the job leaves elsewhere, for --clean.
 *
 * Any of them may be on a dead file server, so the keeper makes and removes them. The agent only keeps a
 * record, from which it has helpers remove them if the keeper cannot.
 */
#ifndef COMMON_SCRATCH_H
#define COMMON_SCRATCH_H

#include "common/removal.h"
#include "mpilite.h"

#define SCRATCH_PREFIX "mpilite-"
#define SCRATCH_STAGE_SUFFIX "-stage"

/* The names in the directory of SCRATCH_STAGE. files/node/custody.h makes the two links. */
#define SCRATCH_WORK "work"
#define SCRATCH_SHIPPED "root" /* where SHIPPED_ROOT of files/wire/stage.h leads */
#define SCRATCH_SHIPPED_PATH_END SCRATCH_STAGE_SUFFIX "/" SCRATCH_SHIPPED
/* While this link is there, SCRATCH_WORK holds results that --fetch has not stored, and nobody removes it. */
#define SCRATCH_RESULTS "results"
/* The files of --ship stay with the results, since ranks may have written among them, unless this link is
 * there. */
#define SCRATCH_FORGONE "root-unchanged"

enum scratch_use { SCRATCH_LIBRARY, SCRATCH_STAGE, SCRATCH_USES };

/* Before the other calls: takes note of --tmpdir. */
void scratch_choose(const struct job *job);
/* Whether the user has said where staged files go, by --tmpdir or TMPDIR. */
bool scratch_is_chosen(void);

/*
 * In the keeper. Returns the path, which lasts as long as the process, or "" if no place is writable.
 * `preferred` is a place to try before the usual ones, or NULL.
 * Before each try that the agent does not expect, and with "" after the last, it calls `tell`.
 */
const char *scratch_make(const struct job *job, uint32_t node, enum scratch_use use, const char *preferred,
                         void (*tell)(enum scratch_use use, const char *path));
/* In the keeper. Makes the library's directory again if it has gone from /dev/shm, as systemd's RemoveIPC has
 * it at a logout. */
void scratch_restore(void);
/* In the keeper: the library's directory, open, if it lies in a /dev/shm that cannot hang; else -1. Borrowed.
 */
int scratch_in_memory(void);
/* If it does: the other paths there that are named like a scratch directory. */
struct strings scratch_list_beside(void);
/* Notes a file to be removed with the directories. In the agent, it passes the file on to the keeper. */
void scratch_add_leftover(const char *path);
/* The same for a file that the keeper finds at the end. It is only kept in memory. */
void scratch_note_leftover(const char *path);
/* The directory of SCRATCH_STAGE, or "". */
const char *scratch_for_staging(void);
/* Makes another node's path for that directory lead to it, if that can be. False if another user has the
 * path. */
bool scratch_add_alias(const char *path);
/* The staged directory in such a one. Handed over. */
char *scratch_staged_in(const char *path);
/* Removes the directories and the noted files, however long that takes. Returns a message for what stays. */
struct strings scratch_remove_now(void);

/* In the agent, once it has forked the keeper. No call that the agent makes touches a file. */
void scratch_leave_to_keeper(void (*send_leftover)(const char *path));
/* The library's directory. The text lasts as long as the process, and scratch_moved changes it. */
const char *scratch_path(const struct job *job, uint32_t node);
void scratch_moved(enum scratch_use use, const char *path);
/* Starts removing what is recorded. */
void scratch_start_removal(struct removal *removal);

/*
 * For a keeper or a front whose agent has died: removes what it can in a few seconds, and then calls `done`
 * from the loop. Not for the agent.
 */
void scratch_remove(const struct job *job, uint32_t node, void (*done)(const struct strings *problems));

enum scratch_state { SCRATCH_FOREIGN, SCRATCH_LIVE, SCRATCH_DEAD, SCRATCH_UNFINISHED };

/* For --clean, in a helper: every path that is named like a scratch directory. */
struct strings scratch_list(void);
enum scratch_state scratch_examine(const char *path);
/* Locks a dead job's directory for as long as this process lives. False if another has done so. */
bool scratch_adopt(const char *path);
/* The listed files that still exist. */
struct strings scratch_leftover_files(const char *path);
/* The staged directory in it, if that holds results that were not fetched; or NULL. Handed over. */
char *scratch_results_in(const char *path);
/* Removes a directory and the files that it lists, but no results. Returns NULL, or a message to free. */
char *scratch_remove_path(const char *path);
/* Makes these pass over a path that has not answered. */
void scratch_avoid(const char *path);
/* Whether it is such a path, lies in one, or holds one. */
bool scratch_is_avoided(const char *path);

#endif
