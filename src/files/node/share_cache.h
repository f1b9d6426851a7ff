/*
 * The part of a node's cache that holds the head's software: chunks of files, listings of directories, and
 * what each program used. files/cache.h has the format. No failure here is the job's: the thing is then not
 * cached.
 */
#ifndef FILES_NODE_SHARE_CACHE_H
#define FILES_NODE_SHARE_CACHE_H

#include "mpilite.h"

/* `note` takes over its text. */
void share_cache_start(const struct settings *settings, void (*note)(enum note level, char *text));

/* A key is any text. The contents replace what the buffer holds. */
bool share_cache_get(const char *key, struct buffer *contents);
bool share_cache_put(const char *key, struct reader contents);

/* A list that grows by one string at a time. A torn one may have wrong strings. */
struct strings share_cache_get_list(const char *key);
void share_cache_add_to_list(const char *key, const char *text, bool anew);

#endif
