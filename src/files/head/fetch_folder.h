/* The folders on the head that take the results. */
#ifndef FILES_HEAD_FETCH_FOLDER_H
#define FILES_HEAD_FETCH_FOLDER_H

#include "mpilite.h"

/*
 * The DIR of --fetch has a base, which is all of it or what comes before the first part with %h. A host's
 * folder is named from there, and is "" without %h. Both are handed over.
 */
char *fetch_folder_base(const char *pattern, const struct job *job);
char *fetch_folder_of(const char *pattern, const struct job *job, const char *host);
/* "FIRST/SECOND", or only one of them if the other is "" or the first is ".". Handed over. */
char *fetch_folder_join(const char *first, const char *second);
/* The path with a suffix, for which its last part is cut short if need be. Handed over. */
char *fetch_folder_vary(const char *path, const char *format, ...) PRINTF(2, 3);

/* These wait for the file system, and return false with errno. */

/* Makes the folder and those above it, with the user's umask. */
bool fetch_folder_make(const char *folder, const struct job *job);
/* Whether it can be made, and something in it. */
bool fetch_folder_try(const char *folder, const struct job *job);
/* Syncs the directory that holds this path. */
bool fetch_folder_sync_above(const char *path);

#endif
