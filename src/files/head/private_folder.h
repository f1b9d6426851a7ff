/*
 * The private folder in which a set arrives: BASE/.mpilite-JOB, beside the set's destination. Its helper
 * holds a flock on it. It has each node's files in mpilite-JOB-ATTEMPT/HOST, and the list of
 * files/head/moves.h once the set is complete. All here waits for the file system, and a false leaves errno.
 */
#ifndef FILES_HEAD_PRIVATE_FOLDER_H
#define FILES_HEAD_PRIVATE_FOLDER_H

#include "mpilite.h"

struct private_folder {
    char *base, *path;
    char *trees;    /* the name of the folder in it that holds the nodes' files */
    int fd;         /* -1 until it is made */
    uint32_t syncs; /* that were due since the last flush */
};

/* Names it, and makes nothing yet. It takes the base. */
struct private_folder private_folder_of(char *base, const struct job *job);
bool private_folder_make(struct private_folder *folder, const struct job *job);
/* Removes what is left in it, unless it is to `stay`. */
void private_folder_close(struct private_folder *folder, bool stay);

/*
 * Whether a file or directory that has changed is to be synced by itself. Beyond a few it is far quicker to
 * sync the whole file system, though that also waits for other programs' data. The flush does so if any was
 * left out.
 */
bool private_folder_syncs_singly(struct private_folder *folder);
bool private_folder_flush(struct private_folder *folder);

/* Moves a node's files, if it has any, to BASE/mpilite-JOB-ATTEMPT/HOST for good. */
bool private_folder_set_apart(struct private_folder *folder, const char *tree, bool *any);

/*
 * Looks among a directory's names for the private folders of jobs that have died. It finishes the moves of a
 * complete set, sets an incomplete one apart, and says so on stderr. Returns whether it has found any.
 */
bool private_folder_finish_abandoned(const char *directory, const struct strings *names);

#endif
