/*
 * Builds the root that ranks see under --share. It begins as the node's own. Where a path must be there that
 * the node lacks, the directory above it is replaced by one in memory, into which all that it held is bound.
 * Each call returns false with errno.
 */
#ifndef FILES_NODE_VIEW_TREE_H
#define FILES_NODE_VIEW_TREE_H

#include "base/file.h"

/* The tree is built on this empty directory. Paths from here on are those of the view. */
bool view_tree_begin(const char *root);
/* `source` is a file or directory outside the tree. */
bool view_tree_bind(const char *source, const char *path);
bool view_tree_link(const char *target, const char *path);
/* Makes it this process's root. */
bool view_tree_enter(void);

#endif
