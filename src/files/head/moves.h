/*
 * The moves that take a set from its private folder to its names. They are written to the file `moves` in
 * that folder before the first is made, so that a later command can finish them. This is version 1 of the
 * format: the line "mpilite moves 1", and then for each move a u8 kind, the strings `to` and `from`, a u64
 * stamp, a u16 mode and a u64 time, as base/buffer.h puts them. Making a move twice does no harm.
 */
#ifndef FILES_HEAD_MOVES_H
#define FILES_HEAD_MOVES_H

#include <sys/stat.h>

#include "files/head/private_folder.h"

struct move {
    enum move_kind {
        MOVE_DIRECTORY, /* makes one with `mode` */
        MOVE_FILE,      /* renames `from` */
        MOVE_AWAY,      /* frees the name */
        MOVE_REMOVE,    /* the same if the file has the stamp, and else nothing */
        MOVE_RMDIR,     /* if it is empty, and has that moves_directory_stamp */
        MOVE_TIME,      /* sets a directory's `time` */
    } kind;
    const char *to;   /* from the base of the folders */
    const char *from; /* from the private folder */
    uint64_t stamp; /* what is in the way may go if it has this file_stamp, and otherwise becomes NAME.~N~ */
    uint16_t mode;
    int64_t time;
};

void put_move(struct buffer *moves, struct move move);
/* Unlike a file_stamp, it stays the same while files come and go. It is even. */
uint64_t moves_directory_stamp(const struct stat *status);

/* These return NULL, or a message to free. */

/* Makes the set and its moves last through a power cut. From here on the set must be moved. */
char *moves_commit(struct private_folder *folder, struct reader moves);
/* Makes the moves, syncs, and removes their file. `tell` gets each new name of a file that was in the
 * way. */
char *moves_make(struct private_folder *folder, struct reader moves, void (*tell)(const char *path));
/* The same for the moves in the folder's file. Sets `*found` if there is one. */
char *moves_finish(struct private_folder *folder, bool *found);

#endif
