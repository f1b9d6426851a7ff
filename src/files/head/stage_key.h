/*
 * Runs in the helper that reads staged files: the keys by which nodes cache them. A key stands for one
 * content, and is made without reading the file: from its device, inode, size, and times in nanoseconds. No
 * program can set the time of a change, so a rebuilt file always has a new key.
 */
#ifndef FILES_HEAD_STAGE_KEY_H
#define FILES_HEAD_STAGE_KEY_H

#include "base/sparse.h"
#include "files/wire/stage.h"

/* Sets the key of an open file. False with errno. */
bool stage_key_make(struct stage_offer *offer, const struct sparse *file, const char *path);
/* Call it before reading a file for its offer. It waits until any further change would give a new key. */
void stage_key_settle(void);
/* Call it after reading: whether the file still has the key. */
bool stage_key_holds(const struct stage_offer *offer, int fd, const char *path);
/* Whether the file's system keeps times that are fine enough to show each change. */
bool stage_key_has_fine_times(const struct stat *status);

#endif
