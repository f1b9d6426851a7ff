/*
 * In the keeper: one job's use of the node's cache, which files/cache.h describes. No failure here is the
 * job's: the file is then not cached.
 */
#ifndef FILES_NODE_STAGE_CACHE_H
#define FILES_NODE_STAGE_CACHE_H

#include "base/digest.h"
#include "files/wire/stage.h"
#include "mpilite.h"

/* `note` takes over its text. The cache is first touched when something is offered. */
void stage_cache_start(const struct settings *settings, void (*note)(enum note level, char *text));
bool stage_cache_is_usable(void);
/* Whether the cache is usable, and may hold this beside all that it has admitted for the job. */
bool stage_cache_admits(const struct stage_offer *offer);
/* For WAITING_FOR; NULL until the cache has been touched. */
const char *stage_cache_path(void);
/* Once all is offered: makes room for what is to come. */
void stage_cache_make_room(void);
/* Removes what the job has left unfinished. */
void stage_cache_end(void);

/*
 * Opens the cached file; -1 if there is none. Read all of it, and then ask stage_cache_confirm. With a
 * `path`, it tries to borrow the file under that new name, and says whether it has.
 */
int stage_cache_open(const struct stage_offer *offer, const char *path, bool *borrowed);
/* Whether the file has these contents by its checksum. If not, it is removed. */
bool stage_cache_confirm(const struct stage_offer *offer, struct digest contents);
/* Makes a file of the full size, so that other jobs count it. Returns whether it is borrowed as `path`. */
bool stage_cache_reserve(const struct stage_offer *offer, const char *path);
/* Opens that for writing; -1 if there is none. */
int stage_cache_open_reserved(const struct stage_offer *offer);
/* Closes it, and shows it to other jobs if the contents are `sure`. */
void stage_cache_add(const struct stage_offer *offer, int *fd, struct digest contents, bool sure);

#endif
