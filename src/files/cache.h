/*
 * A node's cache of shipped and shared files, as it lies on disk. This is version 2 of the format: one folder
 * of plain files.
 *
 *   KEY-CHECKSUM  a whole file. Its ctime tells when it was last used
 *   KEY.XXXXXXXX  one that is arriving, with its full size from the start
 *   KEY.shared    for --share: a chunk of a file or a listing, and then its checksum in 8 bytes
 *   KEY.used      for --share: the listings and large files that a program has used, each ended by a NUL
 *
 * One job at a time may borrow a file, as a hard link, and any other job gets a copy. Each checks what it has
 * got against the checksum. So no job can change a file for another, and nothing needs to be synced.
 *
 * Every call here may hang, so it is for a keeper or a helper.
 */
#ifndef FILES_CACHE_H
#define FILES_CACHE_H

#include "base/text.h"

/* The path of a file in the cache, or with "" its own; handed over. */
char *cache_path(const char *name);
/* Checks that the cache is private and fit for use, and makes it. Returns NULL, or a reason to free. */
char *cache_make(void);

/*
 * Removes what has been unused longest, until at most `limit` bytes are left, and at most half of the room
 * that the file system has for the cache. A cache of version 1 goes once it has been unused for a week.
 */
void cache_trim(uint64_t limit);

/*
 * For --clean --cache: removes the caches of all versions, unless `only_tell`, and calls `tell` for each. One
 * of version 1 stays if a job is using it. Returns NULL, or a message to free about what else stays.
 */
char *cache_empty(bool only_tell, void (*tell)(const char *path, bool in_use));

#endif
