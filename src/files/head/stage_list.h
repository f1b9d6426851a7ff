/* What --stage copies. The front lists it once, and each coordinator inherits the list. */
#ifndef FILES_HEAD_STAGE_LIST_H
#define FILES_HEAD_STAGE_LIST_H

#include <sys/stat.h>

#include "files/wire/stage.h"
#include "plan/plan.h"

struct staged_entry {
    enum stage_record kind;
    char *name;                   /* in the staged directory */
    char *source;                 /* a file's path here, or a link's target */
    struct attributes attributes; /* as listed. A directory with no mode is only there for what it holds */
    struct range part;            /* the bytes of `source` that make the file; with none, all do */
    uint64_t link_stamp;
    bool needs_target;   /* an absolute link to something on the head that is not among the files */
    bool is_result;      /* it comes from a set of this job, and is no input */
    struct range *nodes; /* that get it; with none, all do */
    uint32_t range_count;
};

struct stage_list {
    struct staged_entry *entries; /* in the order in which a node must make them */
    size_t count;
    uint64_t bytes;
};

const struct stage_list *stage_list(void);

/* Lists the paths of --stage. False after a message. */
bool stage_list_add_given(const struct plan *plan);
/*
 * Points a program that is among the files at its copy. A program given by a relative path is staged too.
 * False after a message.
 */
bool stage_list_add_program(struct app *app);
/*
 * Stages a relative path under that same path, or where it cannot lie there as --stage does. Does nothing if
 * it is among the files already. False after a message.
 */
bool stage_list_add_beside(const char *path);
/* Adds one file, empty directory or link. `source` is its path here, or a link's target. */
void stage_list_add(const char *name, const char *source, const struct stat *status);
/* Adds a file that consists of a part of the file `source`. */
void stage_list_add_part(const char *name, const char *source, struct range part);
/* Once all is listed. False after a message. */
bool stage_list_close(void);
/*
 * The file_stamp that the source of this name had when the ranks got it, or 0 before that. Every process sees
 * what one writes there. NULL if the name is not listed.
 */
uint64_t *stage_list_seen(const char *name);
/* The path here of what has this path in the staged directory, handed over; NULL if there is none. */
char *stage_list_source(const char *name);
/* The reverse: the path in the staged directory of what a --stage holds at this path here. */
char *stage_list_copy_of(const char *path);

#endif
