/*
 * A job's private directories on one node: one for the MPI library and, with --stage, one for the files.
 * Their names follow from the job, so whichever process outlives the others can remove them. Each holds a
 * list of the files that the job leaves elsewhere, and is locked while its agent lives.
 */
#ifndef COMMON_SCRATCH_H
#define COMMON_SCRATCH_H

#include "mpilite.h"

#define SCRATCH_PREFIX "mpilite-"

enum scratch_use { SCRATCH_LIBRARY, SCRATCH_STAGE };

/* Returns the path, which lasts as long as the process, or "" if no place is writable. */
const char *scratch_create(const struct job *job, uint32_t node, enum scratch_use use);
/* Notes a file to be removed with the directories. */
void scratch_add_leftover(const char *path);
/*
 * Call it before killing descendants: notes the shared memory files that they have mapped but not yet
 * unlinked. A library that makes one in mid-run does not announce its name.
 */
void scratch_note_segments(void);
void scratch_remove(const struct job *job, uint32_t node);

enum scratch_state { SCRATCH_FOREIGN, SCRATCH_LIVE, SCRATCH_DEAD, SCRATCH_UNFINISHED };

/* For --clean: every path that is named like a scratch directory. */
struct strings scratch_list(void);
enum scratch_state scratch_examine(const char *path);
/* The listed files that still exist. */
struct strings scratch_leftover_files(const char *path);
void scratch_remove_path(const char *path);

#endif
