/*
 * A node's cache of shipped files, as it lies on disk. This is version 1 of the format.
 *
 *   files/KEY             a file, read-only. Its time of modification is its stamp
 *   files/KEY.XXXXXX      one that is arriving, with its full size from the start
 *   trees/KEY.XXXXXX/root all that one job ships, as hard links to those. A job that uses it holds a shared
 *                         flock on the outer directory, whose time of modification is the tree's seal
 *   size                  a link whose target is the KiB in use after the last trim
 *
 * Times of access tell what was used last. Nothing waits for a lock, and nothing is synced: a stamp or a seal
 * holds only until the node boots again. Every call here may hang, so it is for a keeper or a helper.
 */
#ifndef FILES_CACHE_H
#define FILES_CACHE_H

#include <time.h>

#include "base/text.h"

/* The path of something in the cache, or with "" and "" its own; handed over. */
char *cache_path(const char *folder, const char *name);
/* Checks that the cache is private and fit for use, and makes it if `make`. Returns NULL, or a reason to
 * free. */
char *cache_check(bool make);

/* The seconds of a good file's stamp, which differ from boot to boot. The nanoseconds are its checksum. */
time_t cache_stamp(void);
/* Opens a tree and takes its lock, LOCK_SH or LOCK_EX. -1 if it is gone, or the lock cannot be had now. */
int cache_lock_tree(const char *path, int how);
/* Seals a tree, or checks its seal. False if a file in it lacks its stamp, or if anything has changed. */
bool cache_seal_tree(const char *path, int tree, bool only_check);

/*
 * Removes what has been unused longest, until at most `limit` bytes are left, and at most half of the room
 * that the file system has for the cache. Returns whether it got there. If `needed` is more, it removes
 * nothing.
 */
bool cache_trim(uint64_t limit, uint64_t needed);
/* Whether the last trim left more than this. It takes one system call. */
bool cache_exceeds(uint64_t limit);

/*
 * For --clean --cache: removes all that no job uses, unless `only_tell`. It calls `tell` for the cache if
 * there is anything to remove, and for each tree in use. Returns NULL, or a message to free about what else
 * stays.
 */
char *cache_empty(bool only_tell, void (*tell)(const char *path, bool in_use));

#endif
