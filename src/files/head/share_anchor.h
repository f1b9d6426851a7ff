/*
 * Finds the file that a node means, though its path may have changed. The head keeps what the node has lately
 * looked up open: directories until there are too many, since a rank may be in one, and files for the moment
 * until they are used.
 */
#ifndef FILES_HEAD_SHARE_ANCHOR_H
#define FILES_HEAD_SHARE_ANCHOR_H

#include "files/head/share_path.h"
#include "files/wire/share.h"

/* As share_place_find. */
bool share_locate(struct share_place *place, const char *path, struct share_anchor anchor,
                  enum share_use use);
/* The node is about to be told of this file. `fd` has O_PATH, and is taken over. */
void share_remember(const struct share_place *place, int fd, const struct stat *status);
/* Call it about each second. A file that has been removed takes room on the disk for as long as it is kept.
 */
void share_forget_files(void);

#endif
