/*
 * The files of the writable mount that the kernel knows. A file has one number, by its identity on the head,
 * and the path under which it was last seen. This does no I/O.
 */
#ifndef FILES_NODE_WORK_FILES_H
#define FILES_NODE_WORK_FILES_H

#include "files/wire/share.h"

struct work_file {
    char *path; /* NULL if the number is free */
    uint64_t device, inode;
    uint32_t type;
    uint64_t lookups;
    uint64_t *handles; /* that are open on the head */
    uint32_t handle_count;
    bool locked; /* a lock was asked for since it was opened */
    bool close_can_fail;
};

/* NULL for a number that is not in use. It is borrowed until a file is added. */
struct work_file *work_file_at(uint64_t number);
/* The path of a name in a directory. Handed over. */
char *work_file_path(const struct work_file *directory, const char *name);
/* Counts a look-up that the kernel is about to be told of, and returns the file's number. */
uint64_t work_file_found(const char *path, const struct share_status *status);
void work_file_forget(uint64_t number, uint64_t lookups);
void work_file_moved(const struct share_status *status, const char *path);
/* A name of the file has gone. The head may give its inode to a new file, which the kernel must not take for
 * this. */
void work_file_removed(const struct share_status *status);
void work_file_closed(struct work_file *file, uint64_t handle);

#endif
