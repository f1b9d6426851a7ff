/*
 * In the keeper: one job's use of the node's cache, which files/cache.h describes. No failure here is the
 * job's: the file or the tree is then not cached.
 */
#ifndef FILES_NODE_STAGE_CACHE_H
#define FILES_NODE_STAGE_CACHE_H

#include "base/digest.h"
#include "files/wire/stage.h"
#include "mpilite.h"

/* `note` takes over its text. The cache is first touched when something is offered. */
void stage_cache_start(const struct settings *settings, void (*note)(enum note level, char *text));
/* Whether the cache is usable, and may hold this beside all that it has admitted for the job. */
bool stage_cache_admits(const struct stage_offer *offer);
/* For WAITING_FOR; NULL until the cache has been touched. */
const char *stage_cache_path(void);
/* Once all is offered: makes room for what is to come. If there is none, it drops that and returns false. */
bool stage_cache_make_room(void);
/* Removes what the job has left unfinished. */
void stage_cache_end(void);

/*
 * The job has one tree at most, which stays locked until the keeper exits. These two return whether it
 * has.
 */
bool stage_cache_find_tree(const struct stage_offer *root);
bool stage_cache_begin_tree(const struct stage_offer *root);
/* The directory that stands for SHIPPED_ROOT, or NULL if the job has no tree. */
const char *stage_cache_root(void);
/* Offers the complete tree to later jobs. */
void stage_cache_seal_tree(void);
void stage_cache_drop_tree(void);

/* Below, `in_tree` is a file's path in the job's tree, or NULL for one of which the job gets a copy. */

/*
 * Opens the cached file for reading, and links it into the tree; -1 if there is none. If it sets `*doubtful`,
 * read all and ask stage_cache_confirm.
 */
int stage_cache_open(const struct stage_offer *offer, const char *in_tree, bool *doubtful);
/* Whether the file has these contents by its checksum. If not, it is removed. */
bool stage_cache_confirm(const struct stage_offer *offer, const char *in_tree, int fd,
                         struct digest contents);
/* Makes a file of the full size, so that other jobs count it. */
bool stage_cache_reserve(const struct stage_offer *offer, const char *in_tree);
/* Opens that for writing; -1 if there is none. */
int stage_cache_open_reserved(const struct stage_offer *offer, const char *in_tree);
/* Closes it, and shows it to other jobs if the contents are `sure`. False if it may not be whole. */
bool stage_cache_add(const struct stage_offer *offer, const char *in_tree, int *fd, struct digest contents,
                     bool sure);

#endif
