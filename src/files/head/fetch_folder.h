/* The folder on the head that takes a host's results. These wait for the file system. */
#ifndef FILES_HEAD_FETCH_FOLDER_H
#define FILES_HEAD_FETCH_FOLDER_H

#include "mpilite.h"

/* A file has this name, with the job's id and the node's number, until it is whole. */
#define PARTIAL_PREFIX ".mpilite-"
#define PARTIAL_NAME PARTIAL_PREFIX "%s-%u.part"

/* The DIR of --fetch with the host for each %h, and % for each %%. Handed over. */
char *fetch_folder_of(const char *pattern, const char *host);
/* Makes the folder and those above it, with the user's umask, and opens it. -1 with errno. */
int fetch_folder_open(const char *folder, const struct job *job);
/* Whether a file can be made in it; false with errno. */
bool fetch_folder_try(const char *folder, const struct job *job);

#endif
