/*
 * Copying the head's files to the same paths under SHIPPED_ROOT. The directories and links on the way to a
 * file go along, so every path by which the head reached it leads to it there too. Each is listed once.
 */
#ifndef FILES_HEAD_SHIP_FILES_H
#define FILES_HEAD_SHIP_FILES_H

#include "base/text.h"

/* Once, before the others. `sysroot` is borrowed; see base/sysroot.h. */
void ship_files_begin(const char *sysroot);
/*
 * Lists a file, or a directory without its contents. `from` is NULL, or a result of this function at which
 * a relative path starts. Hands over the real path, or returns NULL with errno.
 */
char *ship_file(const char *from, const char *path);
/* Whether a real directory has an entry of this name that is listed. */
bool ship_file_is_listed(const char *directory, const char *name);
/* Lists a file, or all that a directory holds, and adds the files' paths to `files`. NULL or a message to
 * free. */
char *ship_tree(const char *path, struct strings *files);
/* The same, but it passes over what cannot be read, and the names in the tree for which `is_needless` holds.
 */
void ship_tree_without(const char *path, bool (*is_needless)(const char *name), struct strings *files);

#endif
